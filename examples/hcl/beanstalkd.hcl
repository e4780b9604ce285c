# Start the server with a binlog:  beanstalkd -l 127.0.0.1 -b DIR -f0

backend "main" {
  url = env("QUEUE_URL", "beanstalkd://127.0.0.1:11300")
  # Beanstalkd cannot keep results, unique keys or schedules, so they live here.
  # Hosts on several machines need a server for it, such as Redis.
  state = "state"
}

backend "state" {
  url = "sqlite:state.db"
}

executor "print" {
  plugin = "process"

  config {
    command = ["cat"]
  }
}

# hostler enqueue jobs hello --wait
queue "jobs" {
  backend  = "main"
  executor = "print"
}

# Whatever an existing producer puts in the tube "emails" is a payload.
queue "legacy" {
  backend  = "main"
  executor = "print"
  format   = "raw"
  source   = "emails"
}
