package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hostler-dev/hostler/sdk"
)

type greeter struct {
	Greeting string `hcl:"greeting,optional" doc:"What to say."`
}

func (g *greeter) Execute(_ context.Context, job *sdk.Job) ([]byte, error) {
	if len(job.Payload) == 0 {
		return nil, sdk.Permanent(errors.New("nobody to greet"))
	}
	return fmt.Appendf(nil, "%s, %s", g.Greeting, job.Payload), nil
}

// This is the whole of a plugin's main.
func ExampleServe() {
	sdk.Serve(&greeter{Greeting: "Hello"}, sdk.Summary("Greets whoever the payload names."))
}

func ExampleHandle() {
	type sum struct{ A, B int }
	var mux sdk.Mux
	sdk.Handle(&mux, "add", func(_ context.Context, _ *sdk.Job, in sum) (int, error) {
		return in.A + in.B, nil
	})

	result, _ := mux.Execute(context.Background(), &sdk.Job{Kind: "add", Payload: []byte(`{"A": 2, "B": 3}`)})
	fmt.Println(string(result))
	_, err := mux.Execute(context.Background(), &sdk.Job{Kind: "add", Payload: []byte(`{"A": true}`)})
	fmt.Println(err)
	// Output:
	// 5
	// payload: A must be a whole number that fits in 64 bits, not a JSON bool
}

func ExampleMux_Use() {
	var mux sdk.Mux
	mux.Use(func(next sdk.ExecutorFunc) sdk.ExecutorFunc {
		return func(ctx context.Context, job *sdk.Job) ([]byte, error) {
			fmt.Println("starting", job.Kind, "for", job.Meta["tenant"])
			return next(ctx, job)
		}
	})
	mux.HandleFunc("export", func(context.Context, *sdk.Job) ([]byte, error) {
		return nil, sdk.Snooze(time.Minute)
	})

	_, err := mux.Execute(context.Background(), &sdk.Job{Kind: "export", Meta: map[string]string{"tenant": "7"}})
	fmt.Println(err)
	// Output:
	// starting export for 7
	// snoozed for 1m0s
}

func ExampleJob_Enqueue() {
	sdk.Serve(sdk.ExecutorFunc(func(_ context.Context, job *sdk.Job) ([]byte, error) {
		// "mail" must be among the executor's targets.
		return nil, job.Enqueue(sdk.FollowUp{Queue: "mail", Kind: "reminder", Payload: job.Payload, Delay: 24 * time.Hour})
	}))
}
