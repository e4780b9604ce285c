package protocoltest

import (
	"github.com/hostler-dev/hostler/sdk/internal/options"
	"github.com/hostler-dev/hostler/sdk/protocol"
)

// InProcess is an option of sdk.Serve that hands the plugin's service to serve, in
// place of shaking hands with a host. Serve returns once serve has.
func InProcess(serve func(protocol.ExecutorServer)) func(*options.Options) {
	return func(o *options.Options) { o.InProcess = serve }
}
