# Redis behind Sentinel. The addresses are the sentinels'.

backend "main" {
  url = env("REDIS_URL", "redis+sentinel://127.0.0.1:26379?master=main&addr=127.0.0.1:26380&addr=127.0.0.1:26381")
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
