//go:build long

package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

const randomMoments = 2

// sameForBothRoles are the steps whose end on a worker would add nothing to their end on a master.
var sameForBothRoles = []string{"preprocess", "bootstrap", "verify", "undo-bootstrap"}

// momentsOf runs a command to its end. It returns the end of every step but the last, for the
// cluster, one master and one worker, and then seeded moments within the time that it took.
func (c cluster) momentsOf(seed uint64, master, worker int, args ...string) []moment {
	c.t.Helper()
	start := time.Now()
	var moments []moment
	for line := range strings.Lines(c.Slipway(append(slices.Clone(args), "-o", "json")...).Must().Stdout) {
		event := decode[processor.Event](c.t, line)
		onWorker := (event.Host == ip(worker) && !slices.Contains(sameForBothRoles, event.Step)) || event.Step == "sync-ipvs"
		if event.Type == processor.EventDone && (event.Host == "" || event.Host == ip(master) || onWorker) {
			moments = append(moments, moment{step: event.Step, host: event.Host})
		}
	}
	moments = slices.CompactFunc(moments[:len(moments)-1], func(a, b moment) bool { return a.step == "sync-ipvs" && b.step == a.step })
	random, took := rand.New(rand.NewPCG(seed, 0)), time.Since(start)
	for range randomMoments {
		moments = append(moments, moment{after: time.Duration((0.1 + 0.7*random.Float64()) * float64(took))})
	}
	return moments
}

// killAndRepeat kills a command at a moment, and has resumer run it again.
func (c cluster) killAndRepeat(at moment, resumer cluster, args ...string) {
	c.t.Helper()
	if !c.kill(at, args...) {
		c.t.Logf("the run ended before the moment %s", at)
	}
	resumer.Slipway(args...).Must()
}

func TestKilledCreateConverges(t *testing.T) {
	masters, workers := []int{11, 12}, []int{21}
	c := startHosts(t, clusterfileFor("e2e-kill-create", masters, workers, ""))
	apply := []string{"apply", "-f", c.Clusterfile}
	moments := c.momentsOf(1, 11, 21, apply...)
	for i, at := range moments {
		c.step(fmt.Sprint(i+1, " of ", len(moments), " ", at), func(c cluster) {
			c.Slipway("reset", "-f", c.Clusterfile, "--yes").Must()
			resumer := c
			if i%2 == 1 {
				// Until a master has the image, a home with no way upstream must bring it.
				resumer = c.fromEmptyHome()
				if i < slices.Index(moments, moment{step: "bootstrap", host: ip(11)}) || at.step == "" {
					c.linkStore(resumer.Home, imageStore(c.t))
				}
			}
			c.killAndRepeat(at, resumer, apply...)
			c.wantMembers(masters, workers)
			resumer.wantEmptyPlan()
		})
	}
}

func TestKilledScalingConverges(t *testing.T) {
	const name = "e2e-kill-scale"
	c := startHosts(t, clusterfileFor(name, []int{11}, []int{21}, ""), 12, 22)
	apply := []string{"apply", "-f", c.Clusterfile, "--yes"}
	desire := func(masters, workers []int) { c.WriteClusterfile(clusterfileFor(name, masters, workers, "")) }
	c.apply().Must()
	desire([]int{11, 12}, twoWorkers)
	up := c.momentsOf(2, 12, 22, apply...)
	desire([]int{11}, []int{21})
	down := c.momentsOf(3, 12, 22, apply...)

	scale := func(direction string, moments []moment, i int, masters, workers []int) {
		at := moments[i%len(moments)]
		c.step(fmt.Sprint(direction, " ", i%len(moments)+1, " of ", len(moments), " ", at), func(c cluster) {
			desire(masters, workers)
			resumer := c
			if i%2 == 1 {
				resumer = c.fromEmptyHome()
			}
			c.killAndRepeat(at, resumer, apply...)
			c.wantMembers(masters, workers)
			c.wantBalanced(21, masters...)
			resumer.wantEmptyPlan()
		})
	}
	for i := range max(len(up), len(down)) {
		scale("up", up, i, []int{11, 12}, twoWorkers)
		scale("down", down, i, []int{11}, []int{21})
	}
}
