// Package options holds what sdk.Serve's options set, so that sdktest can add one.
package options

import "github.com/hostler-dev/hostler/sdk/protocol"

// Options is what a plugin declares beside its settings.
type Options struct {
	Summary               string
	DefaultJobsPerProcess int
	MaxJobsPerProcess     int
	DefaultKillMemory     int64
	CancelBeforeShutdown  bool
	// InProcess, if set, is handed the service in place of go-plugin.
	InProcess func(protocol.ExecutorServer)
}
