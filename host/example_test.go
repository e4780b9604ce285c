package host_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/hostler-dev/hostler/adapters"
	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host"
	"github.com/hostler-dev/hostler/host/config"
	"github.com/hostler-dev/hostler/host/event"
	"github.com/hostler-dev/hostler/job"
)

// A program that embeds a host serves its own plugins, each in a separate process,
// by starting its main function with:
//
//	host.Init(map[string]func(){"greet": func() { sdk.Serve(sdk.ExecutorFunc(greet)) }})
func ExampleRun() {
	cfg, err := config.Parse("hostler.hcl", []byte(`
		backend "main" {
		  url = "memory:example"
		}
		executor "greeter" {
		  plugin = "greet"
		}
		queue "greetings" {
		  executor = "greeter"
		}
	`), config.Options{Drivers: []adapters.Driver{memory.Driver()}, Builtins: []string{"greet"}, Work: true})
	if err != nil {
		log.Fatal(err)
	}
	producer, err := client.New(cfg.ClientOptions())
	if err != nil {
		log.Fatal(err)
	}
	defer producer.Close()

	ctx := context.Background()
	if _, err := producer.Enqueue(ctx, job.Job{Queue: "greetings", ID: "first", Payload: []byte("world"), Keep: time.Hour}); err != nil {
		log.Panic(err)
	}
	err = host.Run(ctx, cfg, host.Options{Drain: true, Logger: hclog.NewNullLogger(), OnEvent: func(e event.Event) {
		if e.Kind == event.JobDone {
			fmt.Println(e.Kind, e.JobID)
		}
	}})
	if err != nil {
		log.Panic(err)
	}
	done, err := producer.Job(ctx, "greetings", "first")
	fmt.Println(string(done.Status.Result), err)
	// Output:
	// job.done first
	// hello, world <nil>
}
