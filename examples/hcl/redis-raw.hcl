# A Redis list that other programs write to.
#
#   hostler run -c examples/hcl/redis-raw.hcl
#   redis-cli RPUSH legacy:mail hello

backend "main" {
  url = env("REDIS_URL", "redis://127.0.0.1:6379/0")
}

executor "commands" {
  plugin = "process"
  config {
    command = ["cat"]
  }
}

queue "mail" {
  executor = "commands"
  format   = "raw"
  source   = "legacy:mail"
}
