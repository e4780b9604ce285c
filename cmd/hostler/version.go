package main

import (
	"runtime"

	"github.com/spf13/cobra"

	"github.com/hostler-dev/hostler/internal/version"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  hostler version --json",
		Args:    needs(),
		RunE: func(*cobra.Command, []string) error {
			build := struct {
				Version  string `json:"version"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version.String(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return a.printResult(build, "hostler %s (%s, %s)", build.Version, build.Go, build.Platform)
		},
	}
}
