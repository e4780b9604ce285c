package main

import (
	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/beanstalkd"
	"github.com/hostler-dev/hostler/adapters/file"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/adapters/mysql"
	"github.com/hostler-dev/hostler/adapters/postgres"
	"github.com/hostler-dev/hostler/adapters/redis"
	"github.com/hostler-dev/hostler/adapters/sqlite"
	"github.com/hostler-dev/hostler/adapters/sqs"
)

// drivers lists the adapters that are compiled into this binary.
func drivers() []adapters.Driver {
	return []adapters.Driver{
		beanstalkd.Driver(),
		file.Driver(),
		memory.Driver(),
		mysql.Driver(),
		postgres.Driver(),
		redis.Driver(),
		sqlite.Driver(),
		sqs.Driver(),
	}
}
