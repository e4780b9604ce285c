package main

import (
	"encoding/json"
	"strconv"
)

// bullMQ runs node/bullmq.js on a new Redis, and returns the numbers that it prints.
func (t *trial) bullMQ(mode string) ([]float64, error) {
	if err := t.tools.installBullMQ(t.ctx); err != nil {
		return nil, err
	}
	server, err := t.owned.launch(onRedis.server)
	if err != nil {
		return nil, err
	}
	out, err := output(t.ctx, t.tools.nodeDir(), "node", "bullmq.js", mode, strconv.Itoa(server.Port), strconv.Itoa(t.n), string(payload))
	if err != nil {
		return nil, err
	}
	var numbers []float64
	err = json.Unmarshal(out, &numbers)
	return numbers, err
}

// bullMQDrain takes the mode "inline" or "sandboxed".
func bullMQDrain(mode string) func(*trial) error {
	return func(t *trial) error {
		seconds, err := t.bullMQ(mode)
		if err != nil {
			return err
		}
		t.record(enqueueFigure, float64(t.n)/seconds[0], perSecond)
		t.record(drainFigure, float64(t.n)/seconds[1], perSecond)
		return nil
	}
}

func bullMQLatency(t *trial) error {
	milliseconds, err := t.bullMQ("latency")
	if err != nil {
		return err
	}
	return t.latencies(milliseconds)
}
