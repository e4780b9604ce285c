// Command endpoint serves the HTTP handlers that scenarios call, at the address given.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
)

func main() {
	var received atomic.Int64
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })

	http.HandleFunc("/quick", func(http.ResponseWriter, *http.Request) { received.Add(1) })
	http.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) {
		received.Add(1)
		<-released
	})
	http.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { release() })
	http.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, received.Load()) })
	log.Fatal(http.ListenAndServe(os.Args[1], nil))
}
