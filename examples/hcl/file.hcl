# Jobs in a folder, with no server. Any program enqueues by renaming a file into spool/inbox:
#
#   hostler run -c examples/hcl/file.hcl
#
#   cd examples/hcl/spool/inbox
#   echo hello > .greeting && mv .greeting greeting

backend "main" {
  url = "file:spool"
}

executor "count" {
  plugin = "process"

  config {
    command = ["wc", "-c"]
  }
}

queue "inbox" {
  executor = "count"
  format   = "raw"
}
