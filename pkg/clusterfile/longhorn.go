package clusterfile

import (
	"cmp"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"gopkg.in/yaml.v3"
)

// maxKeep is Longhorn's limit.
const maxKeep = 100

var (
	defaultSnapshots = Schedule{Cron: "0 2 * * *", Keep: 7}
	defaultBackups   = Schedule{Cron: "0 3 * * 0", Keep: 4}
)

type longhornSection struct {
	Path      text            `yaml:"path"`
	Snapshots scheduleSection `yaml:"snapshots"`
	Backups   *backupsSection `yaml:"backups,omitempty"`
}

type scheduleSection struct {
	Cron text `yaml:"cron"`
	Keep *int `yaml:"keep"`
}

func (p *parser) readLonghorn(section longhornSection, fitted *yaml.Node) Longhorn {
	longhorn := Longhorn{
		Path:      p.readDataDirectory("spec.longhorn.path", section.Path, defaultLonghornPath),
		Snapshots: p.readSchedule("spec.longhorn.snapshots", section.Snapshots, defaultSnapshots, fitted),
	}
	if section.Backups != nil {
		longhorn.Backups = p.readBackups(*section.Backups, fitted)
	}
	return longhorn
}

func (p *parser) readSchedule(field string, section scheduleSection, fallback Schedule, fitted *yaml.Node) Schedule {
	return Schedule{
		Cron: cmp.Or(p.readCron(field+".cron", section.Cron), fallback.Cron),
		Keep: p.readCount(field+".keep", *cmp.Or(section.Keep, &fallback.Keep), 0, maxKeep, fitted),
	}
}

// readCron uses the parser that Longhorn and Kubernetes use.
func (p *parser) readCron(field string, given text) string {
	words := strings.Fields(given.Value)
	if len(words) == 0 {
		return ""
	}
	expression := strings.Join(words, " ")
	if len(words) != 5 || strings.ContainsAny(expression, "@=") {
		p.Errorf(given.Line, `%s must have five fields (minute, hour, day, month, weekday), such as "0 2 * * *", not %q`, field, expression)
	} else if schedule, err := cron.ParseStandard(expression); err != nil {
		p.Errorf(given.Line, "%s %q: %v", field, expression, err)
	} else if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		p.Errorf(given.Line, "%s %q never comes; to turn the job off, set keep to 0", field, expression)
	}
	return expression
}

func (l Longhorn) section() longhornSection {
	section := longhornSection{Path: text{Value: l.Path}, Snapshots: l.Snapshots.section()}
	if l.Backups != nil {
		section.Backups = new(l.Backups.section())
	}
	return section
}

func (s Schedule) section() scheduleSection {
	return scheduleSection{Cron: text{Value: s.Cron}, Keep: &s.Keep}
}
