package projection

import "github.com/prometheus/client_golang/prometheus"

// Register adds the projection's metrics.
func (p *Projection) Register(registry prometheus.Registerer) {
	gauge := func(name, help string, value func() float64) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value))
	}
	gauge("muster_projection_revision", "The sequence of the last event folded.",
		func() float64 { return float64(p.Sequence()) })
	gauge("muster_projection_lag_events", "Events in the log that have yet to be folded.",
		func() float64 { return max(float64(p.Extent().Last)-float64(p.Sequence()), 0) })
	gauge("muster_projection_confirmed_timestamp_seconds", "When the projection last had the whole log; 0 if it never had.",
		func() float64 {
			confirmed, _ := p.Confirmed()
			return max(float64(confirmed.UnixMilli())/1000, 0)
		})
	gauge("muster_log_fullness_ratio", "The share of its size that the event log takes up.",
		func() float64 { return p.Extent().Fullness() })
}
