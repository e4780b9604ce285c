# One configuration for a fleet whose hosts have different roles. Each host names
# its queues, and needs only the environment of those.
#
#   hostler run -c examples/hcl/fleet --queue reports-eu --queue reports-us
#   MAIL_TOKEN=... hostler run -c examples/hcl/fleet --queue mail-urgent --queue mail-bulk
#   hostler schedules fire -c examples/hcl/fleet daily-eu
#
# On one machine it needs no server. Set QUEUE_URL to share it between machines.

variable "stage" {
  type        = string
  default     = "dev"
  description = "Keeps installations that share a server apart: --var stage=prod"
}

locals {
  production = var.stage == "prod"
}

backend "main" {
  url    = env("QUEUE_URL", "sqlite:fleet.db")
  prefix = "hostler_${var.stage}"
}

host {
  drain_timeout = local.production ? "2m" : "5s"
}
