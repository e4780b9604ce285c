# A queue and a schedule for each region: reports-eu, daily-eu and so on.

variable "regions" {
  type        = map(string)
  default     = { eu = "Europe/Berlin", us = "America/New_York" }
  description = "The time zone of each region"
}

executor "report" {
  plugin  = "process"
  workers = local.production ? 8 : 2
  timeout = "15m"

  config {
    command = ["cat"]
  }
}

queue "reports" {
  for_each    = var.regions
  executor    = "report"
  concurrency = 4
  keep_done   = "7d"
}

schedule "daily" {
  for_each = var.regions
  cron     = "30 6 * * MON-FRI"
  timezone = each.value
  grace    = "2h"
  queue    = "reports-${each.key}"
  payload  = { region = each.key }
}
