package client

import "github.com/hostler-dev/hostler/internal/store"

// Store gives this package's tests the client's adapters.
func (c *Client) Store() *store.Store { return c.store }
