package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/internal/sqlstore"
)

// serverSettings is what Ping reads.
type serverSettings struct {
	version, binlogFormat, readOnly              string
	flushLog, binlog, syncBinlog, innodbReadOnly int64
}

func (d *database) Health(ctx context.Context, r sqlstore.Runner) (adapters.Health, error) {
	var s serverSettings
	err := r.Run(ctx, []sqlstore.Statement{{
		SQL: `SELECT VERSION(), @@binlog_format, @@read_only, @@innodb_flush_log_at_trx_commit, @@log_bin AND @@sql_log_bin,
  @@sync_binlog, @@innodb_read_only`,
		Row: sqlstore.Into(&s.version, &s.binlogFormat, &s.readOnly, &s.flushLog, &s.binlog, &s.syncBinlog, &s.innodbReadOnly),
	}})
	if err != nil {
		return adapters.Health{}, err
	}
	return s.evaluate()
}

// evaluate fails for a server on which pushes or claims would.
func (s serverSettings) evaluate() (adapters.Health, error) {
	product, minimum := "MySQL", []int{8, 0}
	if strings.Contains(s.version, "MariaDB") {
		// Proxies pass on the prefix that MariaDB sends for old clients.
		product, minimum, s.version = "MariaDB", []int{10, 6}, strings.TrimPrefix(s.version, "5.5.5-")
	}
	number, _, _ := strings.Cut(s.version, "-")
	health := adapters.Health{Server: product + " " + number}
	if s.flushLog == 0 || s.flushLog == 2 {
		health.Risks = append(health.Risks, fmt.Sprintf(
			"innodb_flush_log_at_trx_commit is %d, so a crash can lose the last second of jobs; set it to 1.", s.flushLog))
	}
	if s.binlog != 0 && s.syncBinlog != 1 {
		health.Risks = append(health.Risks, fmt.Sprintf(
			"sync_binlog is %d, so after a power failure the latest jobs can be missing here or on replicas; set it to 1.", s.syncBinlog))
	}
	version := make([]int, 2)
	_, versionErr := fmt.Sscanf(number, "%d.%d", &version[0], &version[1])
	switch {
	case versionErr == nil && slices.Compare(version, minimum) < 0:
		return health, fmt.Errorf("%s has no SKIP LOCKED; Hostler needs %s %d.%d or later", health.Server, product, minimum[0], minimum[1])
	case s.readOnly != "0" && s.readOnly != "OFF":
		return health, errors.New("the server has read_only set, as a replica does; use the primary's address")
	case s.innodbReadOnly != 0:
		return health, errors.New("the server has innodb_read_only set, as a reader instance does; use the writer's address")
	case s.binlog != 0 && s.binlogFormat == "STATEMENT":
		return health, errors.New("binlog_format is STATEMENT, which rejects writes at READ COMMITTED; set it to ROW or MIXED")
	}
	return health, nil
}
