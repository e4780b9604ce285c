# MySQL or MariaDB. The database must exist; the tables are made on first use.
#
#   hostler run -c examples/hcl/mysql.hcl
#   hostler enqueue -c examples/hcl/mysql.hcl default hello

backend "main" {
  # Over TLS: mysql://hostler:PASSWORD@db.internal/app?tls=true
  url = env("DATABASE_URL", "mysql://hostler@127.0.0.1:3306/hostler")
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
