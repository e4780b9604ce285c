# An SQLite file, which needs no server.
#
#   hostler run -c examples/hcl/sqlite.hcl
#   hostler enqueue -c examples/hcl/sqlite.hcl default hello

backend "main" {
  # Relative to this file. The folder and the database are made on first use.
  url = "sqlite:data/jobs.db"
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
