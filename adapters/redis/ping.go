package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"github.com/hostler-dev/hostler/adapters"
)

func (b *backend) Ping(ctx context.Context) (adapters.Health, error) {
	return await(ctx, b, func() (health adapters.Health, _ error) {
		if err := b.checkFormat(ctx, !b.manualMigrate); err != nil {
			return health, err
		}
		masters, err := b.masters(ctx)
		if err != nil {
			return health, err
		}
		for master, probeKey := range masters {
			found, err := inspect(ctx, master, probeKey)
			if err != nil {
				return health, err
			}
			health.Server, health.Risks = found.Server, append(health.Risks, found.Risks...)
		}
		if config := b.target.options.TLSConfig; config != nil && config.InsecureSkipVerify {
			health.Risks = append(health.Risks, "the server's certificate is not verified (skip_verify), so the connection "+
				`can be intercepted; set the url parameter "ca" instead`)
		}
		slices.Sort(health.Risks)
		health.Risks = slices.Compact(health.Risks)
		return health, nil
	}, nil)
}

// masters returns the servers that hold data, each with a key of the prefix that it owns.
// In a cluster they are found by routing a sample of keys, as ForEachMaster also visits
// dead masters that have been replaced.
func (b *backend) masters(ctx context.Context) (map[*goredis.Client]string, error) {
	const sample = 2000
	buildKey := func(i int) string { return b.prefix + ":{" + strconv.Itoa(i) + "}:probe" }
	router, isCluster := b.client().(*goredis.ClusterClient)
	if !isCluster {
		return map[*goredis.Client]string{b.client().(*goredis.Client): buildKey(0)}, nil
	}
	masters := map[*goredis.Client]string{}
	for i := range sample {
		key := buildKey(i)
		master, err := router.MasterForKey(ctx, key)
		if err != nil {
			return nil, err
		}
		masters[master] = key
	}
	return masters, nil
}

// inspect checks that one server can run the scripts, and reads its settings as far as
// the user is allowed to.
func inspect(ctx context.Context, node *goredis.Client, probeKey string) (adapters.Health, error) {
	if err := goredis.NewScript(probeSource).Run(ctx, node, []string{probeKey}).Err(); err != nil {
		return adapters.Health{}, err
	}
	var health adapters.Health
	report, err := node.Info(ctx).Result()
	if _, refused := errors.AsType[goredis.Error](err); refused {
		return adapters.Health{Server: "Redis (settings not checked: INFO is refused)"}, nil
	} else if err != nil {
		return health, err
	}
	info := map[string]string{}
	for line := range strings.Lines(report) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	health.Server = "Redis " + info["redis_version"]
	if version := info["valkey_version"]; version != "" {
		health.Server = "Valkey " + version
	}
	if policy := cmp.Or(info["maxmemory_policy"], "noeviction"); policy != "noeviction" {
		health.Risks = append(health.Risks, fmt.Sprintf(
			"maxmemory-policy is %s, so a full server evicts keys, which can lose or repeat jobs; set it to noeviction", policy))
	}
	usedBytes, _ := strconv.ParseInt(info["used_memory"], 10, 64)
	if maxBytes, _ := strconv.ParseInt(info["maxmemory"], 10, 64); maxBytes > 0 && usedBytes > maxBytes && info["maxmemory_policy"] == "noeviction" {
		health.Risks = append(health.Risks, "used_memory is above maxmemory, so producers' pushes are rejected; raise maxmemory or let workers drain it")
	}
	if info["aof_enabled"] == "0" {
		loss := "the jobs since the last snapshot"
		if save, known := node.ConfigGet(ctx, "save").Val()["save"]; known && save == "" {
			loss = "every job, as snapshots are off too"
		}
		health.Risks = append(health.Risks, "persistence by appendonly is off, so a crash loses "+loss+"; set appendonly to yes")
	}
	return health, nil
}
