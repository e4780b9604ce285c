package beanstalkd

import (
	"context"
	"strconv"
	"strings"
)

// stats is the mapping that a stats command returns.
type stats map[string]string

// getText strips the quotes that the server puts around some values.
func (s stats) getText(key string) string { return strings.Trim(s[key], `"`) }

// getNumber returns 0 for a key that is missing.
func (s stats) getNumber(key string) int64 {
	n, _ := strconv.ParseInt(s[key], 10, 64)
	return n
}

// readStats executes one stats command of c.client.
func (c *conn) readStats(ctx context.Context, command func() (map[string]string, error)) (stats, error) {
	var result stats
	err := c.execute(ctx, func() (err error) {
		result, err = command()
		return err
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}
