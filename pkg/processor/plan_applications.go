package processor

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
	"github.com/slipway-k8s/slipway/internal/sealos"
	"github.com/slipway-k8s/slipway/pkg/checker"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// application is a run that is due.
type application struct {
	sealos.Run
	reason string
}

func (s *session) planApplications(ctx context.Context, w *work) error {
	master := s.applicationMaster(w)
	for _, entry := range s.imagesToRun() {
		if master == nil || s.images.TypeOf(entry.Name) != sealos.Application {
			continue
		}
		last := s.lastRun(entry.Name)
		cause, err := s.causeToRun(ctx, entry, master, last, w.plan)
		if err != nil {
			return err
		}
		if cause == "" {
			continue
		}
		pinned := *s.images.Find(entry.Name, master.Facts.Arch)
		if _, err := s.plannedSetup().Edit(ctx, master, pinned); err != nil {
			return fault.BadInput("%w", err)
		}
		run := s.runOf(pinned, master)
		run.Number = last.Number + 1
		w.applications = append(w.applications, application{run, "run " + entry.Name + ": " + cause})
	}
	if earlier := s.applicationsRanOn(); len(w.applications) > 0 && earlier.IsValid() && earlier != master.IP {
		w.plan.warn("the earlier applications ran on %s, so %s lacks any program that they installed, such as helm; `slipway run --force IMAGE` runs one again", earlier, master.IP)
	}
	return nil
}

// imagesToRun are only those that Run names, so that one which keeps failing does not stand in the way of what mends it.
func (s *session) imagesToRun() (entries []clusterfile.Image) {
	if s.installation.Images == nil {
		return s.desired.Images
	}
	for _, name := range s.installation.Images {
		entries = append(entries, clusterfile.Image{Name: name, Position: clusterfile.Position{File: "the command line"}})
	}
	return entries
}

func (s *situation) runOf(application sealos.Image, master *checker.Host) sealos.Run {
	run := application.RunWith(slices.Concat(s.desired.Env, master.Env), s.desired.Configs)
	run.On = master.IP
	return run
}

// causeToRun is empty for an application that is in step.
func (s *session) causeToRun(ctx context.Context, entry clusterfile.Image, master *checker.Host, last sealos.Run, plan *Plan) (string, error) {
	pinned := s.images.Find(entry.Name, master.Facts.Arch)
	now := s.runOf(*pinned, master)
	switch {
	case last.Name == "":
		return "it is new", nil
	case last.Serial != now.Serial:
		return "it is forced, or its command changed", nil
	case last.SameInputs(now):
		return "", nil
	case pinned.Adopted:
		fresh, err := s.obtain(ctx, entry, pinned.Arch)
		if err != nil {
			plan.warn("%s is not run again for the changed env or Config, as sealos installed it and its image cannot be had: %v", entry.Name, err)
			return "", context.Cause(ctx)
		}
		fresh.Given, fresh.Override = pinned.Given, pinned.Override
		pinned = fresh
	}
	files, err := s.readFiles(ctx, *pinned)
	causes := pinned.Affected(files, last, now)
	if err != nil || len(causes) == 0 {
		return "", err
	}
	s.images = s.images.With(*pinned)
	return strings.Join(causes, ", ") + " changed", nil
}

// lastRun is zero for an application that has yet to run.
func (s *situation) lastRun(name string) sealos.Run {
	if s.record != nil {
		if i := slices.IndexFunc(s.record.Applications, func(run sealos.Run) bool { return run.Name == name }); i >= 0 {
			return s.record.Applications[i]
		}
	}
	return sealos.Run{}
}

func (s *situation) applicationsRanOn() netip.Addr {
	if s.record == nil || len(s.record.Applications) == 0 {
		return netip.Addr{}
	}
	return s.record.Applications[len(s.record.Applications)-1].On
}

// applicationMaster stays with the one that ran the last, as one application may install a program for the next.
func (s *situation) applicationMaster(w *work) *checker.Host {
	var first *checker.Host
	for _, host := range s.readHosts() {
		if !slices.Contains(w.masters, host.IP) {
			continue
		}
		if host.IP == s.applicationsRanOn() {
			return host
		}
		first = cmp.Or(first, host)
	}
	return first
}
