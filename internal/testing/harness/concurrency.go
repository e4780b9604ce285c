package harness

// MeasurePeakConcurrency returns the most runs that were in progress at one instant.
// A run that has not returned counts as still in progress.
func MeasurePeakConcurrency(runs []Run) int {
	peak := 0
	for _, run := range runs {
		count := 0
		for _, other := range runs {
			if !other.At.After(run.At) && (other.Ended.IsZero() || other.Ended.After(run.At)) {
				count++
			}
		}
		peak = max(peak, count)
	}
	return peak
}
