# Redis Cluster. Each queue lives on one master, and queues spread over all of them.

backend "main" {
  url = env("REDIS_URL", "redis+cluster://127.0.0.1:7000?addr=127.0.0.1:7001&addr=127.0.0.1:7002")
}

executor "commands" {
  plugin = "process"
  config {
    command = ["cat"]
  }
}

queue "default" {
  executor = "commands"
}
