// Command resident is a persistent command that reports every job done.
package main

import (
	"encoding/json"
	"os"
)

func main() {
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	var job struct {
		ID string `json:"id"`
	}
	for in.Decode(&job) == nil {
		if out.Encode(job) != nil {
			os.Exit(1)
		}
	}
}
