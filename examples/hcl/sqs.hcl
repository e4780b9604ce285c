# Credentials come from the environment, a profile or the machine's role.
# Missing queues are created on first use, except a source, which must exist.

backend "main" {
  url = env("QUEUE_URL", "sqs://eu-west-1")
}

executor "print" {
  plugin = "process"

  config {
    command = ["cat"]
  }
}

queue "jobs" {
  executor = "print"
}

# Jobs with the same "group" in their meta run one at a time, in order.
queue "orders.fifo" {
  executor = "print"
}

# Whatever an existing producer sends to the SQS queue "uploads" is a payload.
queue "legacy" {
  executor = "print"
  format   = "raw"
  source   = "uploads"
}
