# Only the hosts that work mail-urgent or mail-bulk need MAIL_TOKEN.

locals {
  mail_lanes = {
    urgent = { priority = 10 }
    bulk   = { priority = 0, rate = "600/1m" }
  }
}

executor "mail" {
  plugin = "http"

  config {
    url     = env("MAIL_URL", "http://127.0.0.1:8025/send")
    headers = { Authorization = "Bearer ${env("MAIL_TOKEN")}" }
  }
}

queue "mail" {
  for_each = local.mail_lanes
  executor = "mail"
  priority = each.value.priority
  rate     = try(each.value.rate, null)

  backoff {
    delays = ["10s", "1m", "10m"]
  }
}
