# Where jobs are stored. SQLite needs no server; to share jobs between
# machines, change this to a url such as "redis://localhost:6379".
backend "main" {
  url = "sqlite:hostler.db"
}

# What runs them. With any_command, whoever can enqueue can run anything as the
# host's user. To allow one program only, use: command = ["./work.sh"]
executor "commands" {
  plugin  = "process"
  timeout = "60s"

  config {
    any_command = true
  }
}

queue "default" {
  executor     = "commands"
  max_attempts = 3
}
