# The service reads every *.hcl file of this folder. After a change, run:
#   systemctl reload hostler
# To try it:
#   sudo -u hostler hostler enqueue -c /etc/hostler default --wait -- id
# The manual is in /usr/share/doc/hostler.

backend "main" {
  url = "sqlite:/var/lib/hostler/hostler.db"
}

# With any_command, whoever can enqueue can run anything as the user hostler. Before
# you share the backend or serve the API, narrow it: command = ["/usr/local/bin/work"]
executor "commands" {
  plugin = "process"
  dir    = "/var/lib/hostler"

  config {
    any_command = true
  }
}

queue "default" {
  executor = "commands"
}

host {
  # Keep the service's TimeoutStopSec at least 5 seconds above this.
  drain_timeout = "25s"
}
