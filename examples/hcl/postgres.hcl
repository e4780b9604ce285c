# PostgreSQL. The database must exist; the tables are made on first use.
#
#   hostler run -c examples/hcl/postgres.hcl
#   hostler enqueue -c examples/hcl/postgres.hcl default hello

backend "main" {
  # Over TLS: postgres://hostler:PASSWORD@db.internal/app?sslmode=verify-full
  url = env("DATABASE_URL", "postgres://hostler@127.0.0.1:5432/hostler")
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
