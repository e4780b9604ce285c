package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
)

//go:embed init.hcl
var starterConfig []byte

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Write a working configuration",
		Long:  "Write a configuration that stores jobs in SQLite and runs commands from the queue\n\"default\". An existing file is never overwritten.",
		Example: `  hostler init
  hostler init -c staging.hcl`,
		Args: needs(),
		RunE: func(*cobra.Command, []string) error {
			if len(a.configPaths) > 1 {
				return usagef("init writes one file, but -c was given %d times", len(a.configPaths))
			}
			path := a.configPaths[0]
			if info, err := os.Stat(path); err == nil && info.IsDir() {
				path = filepath.Join(path, defaultConfig)
			}
			if err := createFile(path, starterConfig); err != nil {
				return err
			}
			command := "hostler"
			if path != defaultConfig {
				command += fmt.Sprintf(" -c %q", path)
			}
			return a.printResult(map[string]string{"path": path},
				"Wrote %s. Try it:\n  %s enqueue default -- echo hello\n  %[2]s run --drain", path, command)
		},
	}
}

// createFile writes a new file whole, or leaves things as they were.
func createFile(path string, content []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists already, and was left as it is", path)
	} else if err != nil {
		return err
	}
	_, err = f.Write(content)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
