package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hostler-dev/hostler/adapters/memory"
	"github.com/hostler-dev/hostler/client"
	"github.com/hostler-dev/hostler/job"
)

func Example() {
	// A real producer names its server: client.Open("redis://localhost", redis.Driver()).
	c, err := client.Open("memory:", memory.Driver())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	welcome := job.Job{Queue: "mail", ID: "welcome-42", Payload: []byte(`{"user": 42}`), Delay: time.Minute}
	for range 2 {
		result, err := c.Enqueue(context.Background(), welcome)
		fmt.Println(result.ID, result.Duplicate, err)
	}
	// Output:
	// welcome-42 false <nil>
	// welcome-42 true <nil>
}

func ExampleClient_EnqueueBatch() {
	c, err := client.Open("memory:", memory.Driver())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for _, result := range c.EnqueueBatch(context.Background(), []job.Job{
		{Queue: "mail", ID: "a"},
		{Queue: "images", ID: "b", Priority: 5000},
	}) {
		switch {
		case result.Err == nil:
			fmt.Println(result.ID, "is stored")
		case client.Refused(result.Err):
			fmt.Println(result.ID, "is refused:", result.Err)
		default:
			fmt.Println(result.ID, "can be sent again")
		}
	}
	// Output:
	// a is stored
	// b is refused: priority must be between -1000 and 1000
}

func ExampleClient_Jobs() {
	ctx := context.Background()
	c, err := client.Open("memory:", memory.Driver())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	c.EnqueueBatch(ctx, []job.Job{{Queue: "mail", Kind: "digest"}, {Queue: "mail", Kind: "reset", Priority: 1}})

	for info, err := range c.Jobs(ctx, client.Query{Queue: "mail", State: job.Ready}) {
		fmt.Println(info.Kind, err)
	}
	// Output:
	// reset <nil>
	// digest <nil>
}
