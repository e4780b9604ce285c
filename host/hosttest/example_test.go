package hosttest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/host/hosttest"
	"github.com/hostler-dev/hostler/job"
	"github.com/hostler-dev/hostler/sdk"
)

// signUp is the application's code, and mailer its executor.
func signUp(ctx context.Context, jobs *client.Client, address string) error {
	_, err := jobs.Enqueue(ctx, job.Job{Queue: "mail", Kind: "welcome", Unique: address, Payload: []byte(address)})
	return err
}

type mailer struct{ send func(to string) }

func (m *mailer) Execute(_ context.Context, j *sdk.Job) ([]byte, error) {
	m.send(string(j.Payload))
	return []byte("sent"), nil
}

// In a test, hosttest.New(t, options) stands for Open and Close.
func Example() {
	var sent []string
	h, err := hosttest.Open(hosttest.Options{Plugins: hosttest.Plugins{
		"mail": func() sdk.Executor { return &mailer{send: func(to string) { sent = append(sent, to) }} },
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer h.Close()

	ctx := context.Background()
	for range 2 {
		if err := signUp(ctx, h.Client, "user@example.com"); err != nil {
			log.Panic(err)
		}
	}
	for _, waiting := range h.Enqueued("mail") {
		fmt.Println("enqueued:", waiting.Kind, string(waiting.Payload))
	}

	if err := h.Drain(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println(string(h.Done("mail")[0].Status.Result), "to", sent)
	// Output:
	// enqueued: welcome user@example.com
	// sent to [user@example.com]
}
