package main

import (
	"bufio"
	"database/sql"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/beanstalkd/go-beanstalk"
	"golang.org/x/sync/errgroup"

	"github.com/hostler-dev/hostler/sdk/protocol"
)

// bareCommand runs /bin/true once for each job.
func bareCommand(t *trial) error {
	return t.rate(drainFigure, func() error {
		return t.each(workers, func(int) error { return exec.Command("/bin/true").Run() })
	})
}

// barePlugin starts the plugin once for each job, and kills it when it offers its handshake.
func barePlugin(t *trial) error {
	sockets, err := t.owned.tempDir()
	if err != nil {
		return err
	}
	return t.rate(drainFigure, func() error {
		return t.each(workers, func(int) error {
			cmd := exec.CommandContext(t.ctx, t.tools.program("plugin"))
			cmd.Env = []string{protocol.CookieKey + "=" + protocol.CookieValue, "PLUGIN_UNIX_SOCKET_DIR=" + sockets}
			stdout, err := cmd.StdoutPipe()
			if err != nil {
				return err
			}
			if err := cmd.Start(); err != nil {
				return err
			}
			line, _ := bufio.NewReader(stdout).ReadString('\n')
			_ = cmd.Process.Kill()
			_ = cmd.Wait()
			if !strings.Contains(line, "|grpc") {
				return fmt.Errorf("the plugin printed %q for a handshake", line)
			}
			return nil
		})
	})
}

// bareBeanstalkd reserves and deletes one job at a time on each of many connections.
func bareBeanstalkd(t *trial) error {
	server, err := t.owned.launch(onBeanstalkd.server)
	if err != nil {
		return err
	}
	conns := make([]*beanstalk.Conn, producers)
	for i := range conns {
		if conns[i], err = beanstalk.Dial("tcp", server.Addr()); err != nil {
			return err
		}
		defer conns[i].Close()
	}
	err = t.each(len(conns), func(i int) error {
		_, err := conns[i].Put(payload, 0, 0, time.Minute)
		return err
	})
	if err != nil {
		return err
	}
	err = t.rate(drainFigure, func() error {
		return t.each(len(conns), func(i int) error {
			id, _, err := conns[i].Reserve(time.Second)
			if err != nil {
				return err
			}
			return conns[i].Delete(id)
		})
	})
	if err != nil {
		return err
	}
	stats, err := conns[0].Stats()
	if err == nil && (stats["current-jobs-ready"] != "0" || stats["cmd-delete"] != strconv.Itoa(t.n)) {
		err = fmt.Errorf("jobs are left: %v", stats)
	}
	return err
}

const sqlBatch = 500

// bareMariaDB leases a batch in one durable transaction and deletes it in another.
func bareMariaDB(t *trial) error {
	server, err := t.owned.launch(onMariaDB.server)
	if err != nil {
		return err
	}
	db, err := sql.Open("mysql", "root@tcp("+server.Addr()+")/hostler")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxIdleConns(t.concurrency)
	for _, statement := range []string{
		"CREATE TABLE jobs (id BIGINT PRIMARY KEY, due BIGINT NOT NULL, payload BLOB NOT NULL, KEY (due, id))",
		fmt.Sprintf("INSERT INTO jobs SELECT seq, 0, '%s' FROM seq_1_to_%d", payload, t.n),
		"ANALYZE TABLE jobs",
	} {
		if _, err := db.ExecContext(t.ctx, statement); err != nil {
			return err
		}
	}
	err = t.rate(drainFigure, func() error {
		var group errgroup.Group
		for range t.concurrency {
			group.Go(func() error {
				for {
					ids, err := leaseBatch(t, db)
					if ids == "" || err != nil {
						return err
					}
					if _, err := db.ExecContext(t.ctx, "DELETE jobs FROM jobs FORCE INDEX (PRIMARY) WHERE id IN ("+ids+")"); err != nil {
						return err
					}
				}
			})
		}
		return group.Wait()
	})
	if err != nil {
		return err
	}
	return expectRows(t, db, "SELECT count(*) FROM jobs", 0)
}

// leaseBatch returns the ids that it leased, separated by commas.
func leaseBatch(t *trial, db *sql.DB) (string, error) {
	tx, err := db.BeginTx(t.ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return "", err
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.Query(fmt.Sprintf("SELECT id, payload FROM jobs FORCE INDEX (due) WHERE due <= UNIX_TIMESTAMP() ORDER BY due, id LIMIT %d FOR UPDATE SKIP LOCKED", sqlBatch))
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var ids []string
	for rows.Next() {
		var id string
		var body sql.RawBytes
		if err := rows.Scan(&id, &body); err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	if err := rows.Err(); ids == nil || err != nil {
		return "", err
	}
	list := strings.Join(ids, ",")
	if _, err := tx.Exec("UPDATE jobs FORCE INDEX (PRIMARY) SET due = UNIX_TIMESTAMP() + 30 WHERE id IN (" + list + ")"); err != nil {
		return "", err
	}
	return list, tx.Commit()
}

func expectRows(t *trial, db *sql.DB, query string, want int) error {
	var got int
	err := db.QueryRowContext(t.ctx, query).Scan(&got)
	if err == nil && got != want {
		err = fmt.Errorf("%s gives %d, and should give %d", query, got, want)
	}
	return err
}
