# apt-get install python3-grpcio python3-protobuf
# hostler plugin check greeter --slow-job '{"payload": {"name": "world", "wait": 600}}'
# hostler enqueue greetings '{"name": "world"}'
# hostler run --drain

backend "main" {
  url = "sqlite:jobs.db"
}

executor "greeter" {
  plugin = "./plugin.py"

  config {
    greeting = "Good morning"
  }
}

queue "greetings" {
  executor = "greeter"
}
