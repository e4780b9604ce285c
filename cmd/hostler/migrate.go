package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/host/config"
)

func (a *app) migrateCommand() *cobra.Command {
	var printOnly bool
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade every backend's store",
		Long:  "Create or upgrade every backend's store. This is needed only with auto_migrate = false,\nand is safe to repeat.",
		Example: `  hostler migrate
  hostler migrate --print > schema.sql`,
		Args: needs(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withClient(cmd, config.Options{NoSchedules: true}, func(ctx context.Context, c *connection) error {
				if printOnly {
					return a.printSchemas(c)
				}
				return a.migrate(ctx, c)
			})
		},
	}
	cmd.Flags().BoolVar(&printOnly, "print", false, "print the numbered migrations as one SQL script, and reach no server")
	return cmd
}

func (a *app) migrate(ctx context.Context, c *connection) error {
	if err := c.reach(ctx, c.BackendNames()...); err != nil {
		return err
	}
	if err := c.Migrate(ctx); err != nil {
		return err
	}
	for _, name := range c.BackendNames() {
		if err := a.printResult(map[string]string{"backend": name}, "%s: up to date", name); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) printSchemas(c *connection) error {
	for _, name := range c.BackendNames() {
		backend, err := c.store.Backend(name)
		if err != nil {
			return err
		}
		schema := strings.TrimSpace(backend.Schema())
		shown := cmp.Or(schema, "-- There are no statements to apply.")
		if err := a.printResult(map[string]string{"backend": name, "schema": schema}, "-- backend %q\n%s", name, shown); err != nil {
			return err
		}
	}
	return nil
}
