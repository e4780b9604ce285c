# hostler run -c examples/plugins/php/hostler.hcl
# hostler enqueue -c examples/plugins/php/hostler.hcl greetings '{"name": "world"}' --wait

backend "main" {
  url = "sqlite:jobs.db"
}

executor "php" {
  plugin  = "process"
  workers = 4

  rotate {
    max_jobs   = 1000
    max_memory = "256MiB"
  }

  config {
    command    = ["php", "worker.php"]
    persistent = true
  }
}

queue "greetings" {
  executor = "php"
}
