# Needs no server: the jobs are kept in a SQLite file beside this one.
#
#   hostler run -c examples/hcl/quickstart.hcl
#   hostler enqueue -c examples/hcl/quickstart.hcl default -- echo hello

backend "main" {
  url = "sqlite:quickstart.db"
}

executor "commands" {
  plugin = "process"
  config {
    any_command = true
  }
}

queue "default" {
  executor = "commands"
}

schedule "tick" {
  cron    = "@every 2s"
  queue   = "default"
  payload = { command = ["date"] }
}
