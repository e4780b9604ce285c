package job

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

// ParseDuration reads what [time.ParseDuration] does, and a leading number of
// days of 24 hours each, as in "30d" or "1d12h".
func ParseDuration(s string) (time.Duration, error) {
	d, ok := parseDuration(s)
	if !ok {
		return 0, fmt.Errorf(`%.40q is not a duration such as "500ms", "30s", "1h30m" or "7d"`, s)
	}
	return d, nil
}

func parseDuration(s string) (time.Duration, bool) {
	number, rest, hasDays := strings.Cut(s, "d")
	if !hasDays {
		d, err := time.ParseDuration(s)
		return d, err == nil
	}
	digits, negative := strings.CutPrefix(number, "-")
	days, err := strconv.ParseFloat(digits, 64)
	if err != nil || strings.Trim(digits, "0123456789.") != "" || strings.ContainsAny(rest, "+-") {
		return 0, false
	}
	var extra time.Duration
	if rest != "" {
		if extra, err = time.ParseDuration(rest); err != nil {
			return 0, false
		}
	}
	if days*float64(day)+float64(extra) >= math.MaxInt64 {
		return 0, false
	}
	d := time.Duration(math.Round(days*float64(day))) + extra
	if negative {
		d = -d
	}
	return d, true
}
