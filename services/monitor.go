package services

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Monitor gathers the readiness and the metrics of the services in a process.
type Monitor struct {
	registry *prometheus.Registry

	mu     sync.Mutex
	checks map[string]func() error
}

var errStarting = errors.New("starting")

// NewMonitor returns a monitor that is not ready until each of the named services is.
func NewMonitor(services ...string) *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry(), checks: map[string]func() error{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	for _, service := range services {
		m.SetReadiness(service, func() error { return errStarting })
	}
	return m
}

// SetReadiness sets the check that says why a service is not ready.
func (m *Monitor) SetReadiness(service string, check func() error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.checks[service] = check
}

// Metrics registers metrics with the service's name as a label.
func (m *Monitor) Metrics(service string) prometheus.Registerer {
	return prometheus.WrapRegistererWith(prometheus.Labels{"service": service}, m.registry)
}

// Ready returns every reason why a service is not ready.
func (m *Monitor) Ready() error {
	m.mu.Lock()
	checks := maps.Clone(m.checks)
	m.mu.Unlock()
	var reasons []error
	for _, service := range slices.Sorted(maps.Keys(checks)) {
		if err := checks[service](); err != nil {
			reasons = append(reasons, fmt.Errorf("%s: %w", service, err))
		}
	}
	return errors.Join(reasons...)
}

// Mount adds /healthz, /readyz and /metrics to a mux.
func (m *Monitor) Mount(mux *http.ServeMux) {
	mux.Handle("GET /healthz", probe(func() error { return nil }))
	mux.Handle("GET /readyz", probe(m.Ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
}

func probe(check func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "ok")
	}
}
