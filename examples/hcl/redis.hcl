# One Redis server.
#
#   hostler run -c examples/hcl/redis.hcl
#   hostler enqueue -c examples/hcl/redis.hcl default hello

backend "main" {
  # Over TLS, as an ACL user: rediss://hostler:PASSWORD@redis.internal?ca=ca.pem
  url = env("REDIS_URL", "redis://127.0.0.1:6379/0")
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
