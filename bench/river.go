package main

import (
	"context"
	"database/sql"
	"log/slog"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// riverJob encodes as the usual payload.
type riverJob struct{}

func (riverJob) Kind() string                 { return "job" }
func (riverJob) MarshalJSON() ([]byte, error) { return payload, nil }

func riverOnPostgres(t *trial) error {
	server, err := t.owned.launch(onPostgres.server)
	if err != nil {
		return err
	}
	pool, err := pgxpool.New(t.ctx, server.URL+"&pool_max_conns=50")
	if err != nil {
		return err
	}
	defer pool.Close()
	db := stdlib.OpenDBFromPool(pool)
	defer db.Close()
	return riverDrain(t, riverpgxv5.New(pool), db)
}

func riverOnSQLite(t *trial) error {
	dir, err := t.owned.tempDir()
	if err != nil {
		return err
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, "river.db")+"?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=busy_timeout(5000)")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // as River's manual asks
	return riverDrain(t, riversqlite.New(db), db)
}

// riverDrain uses the settings of River's own benchmark.
func riverDrain[Tx any](t *trial, driver riverdriver.Driver[Tx], db *sql.DB) error {
	quiet := slog.New(slog.DiscardHandler)
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(t.ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	var ran atomic.Int64
	handlers := river.NewWorkers()
	river.AddWorker(handlers, river.WorkFunc(func(context.Context, *river.Job[riverJob]) error {
		ran.Add(1)
		return nil
	}))
	client, err := river.NewClient(driver, &river.Config{
		Logger: quiet, Workers: handlers, FetchCooldown: time.Millisecond, FetchPollInterval: 10 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 2000}},
	})
	if err != nil {
		return err
	}

	err = t.rate(enqueueFigure, func() error {
		for batch := range slices.Chunk(slices.Repeat([]river.InsertManyParams{{Args: riverJob{}}}, t.n), fillBatch) {
			if _, err := client.InsertManyFast(t.ctx, batch); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if _, err := db.ExecContext(t.ctx, "ANALYZE"); err != nil {
		return err
	}

	defer func() { _ = client.Stop(t.ctx) }()
	err = t.rate(drainFigure, func() error {
		if err := client.Start(t.ctx); err != nil {
			return err
		}
		return t.finished(&ran, func() (none bool, err error) {
			err = db.QueryRowContext(t.ctx, "SELECT NOT EXISTS (SELECT 1 FROM river_job WHERE state IN ('available', 'running'))").Scan(&none)
			return none, err
		})
	})
	if err != nil {
		return err
	}
	return expectRows(t, db, "SELECT count(*) FROM river_job WHERE state = 'completed'", t.n)
}
