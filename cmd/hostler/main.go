// Command hostler runs background jobs, each in a separate plugin process, and
// enqueues and inspects them.
package main

import (
	"os"

	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/internal/procmem"
)

func main() {
	host.Init(builtins)
	procmem.ReplaceArguments(redactVars(os.Args))
	os.Exit(execute(os.Args[1:]))
}
