package processor

import (
	"fmt"
	"testing"

	"github.com/slipway-k8s/slipway/internal/kube"
	"github.com/slipway-k8s/slipway/internal/state"
)

// BenchmarkPlanning reports ns/host, which stays level if planning grows linearly.
func BenchmarkPlanning(b *testing.B) {
	masters := hosts{1, 2, 3}
	for _, change := range []struct {
		name string
		of   func(workers hosts) (*world, command)
	}{
		{"create", func(workers hosts) (*world, command) { return blankHosts(len(workers) + 3), apply(masters, workers) }},
		{"unchanged", func(workers hosts) (*world, command) { return cluster(masters, workers), apply(masters, workers) }},
		{"add-one", func(workers hosts) (*world, command) {
			return cluster(masters, workers), add(nil, hosts{len(workers) + 4})
		}},
		{"add-all", func(workers hosts) (*world, command) {
			return cluster(masters, workers[len(workers)-1:]), apply(masters, workers)
		}},
		{"replace-masters", func(workers hosts) (*world, command) {
			return cluster(masters, workers), apply(span(len(workers)+4, len(workers)+6), workers)
		}},
		{"stale-file-removes-all", func(workers hosts) (*world, command) {
			w := cluster(masters, workers)
			for _, ip := range workers.addresses() {
				w.record.Edits = append(w.record.Edits, state.Edit{IP: ip, Added: true})
			}
			return w, apply(masters, nil)
		}},
	} {
		for _, size := range []int{500, 5000} {
			b.Run(fmt.Sprint(change.name, "/", size), func(b *testing.B) {
				w, c := change.of(span(4, size))
				s := w.look(c)
				for b.Loop() {
					s.hostsToContact()
					work := s.decide()
					for _, leaving := range work.departures() {
						work.plan.addWorkloads(leaving.IP, kube.Workloads{}, false)
					}
					if err := work.plan.Err(); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/host")
			})
		}
	}
}
