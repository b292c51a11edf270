package clusterfile

import (
	"cmp"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

const (
	defaultLocalPath    = "/opt/local-path-provisioner"
	defaultLonghornPath = "/var/lib/longhorn"
)

var (
	providerNames = []string{string(ProviderLocal), string(ProviderLonghorn), string(ProviderCeph)}
	validVersion  = regexp.MustCompile(`^[vV]?((?:(?:0|[1-9]\d{0,8})\.){2}(?:0|[1-9]\d{0,8}))$`)
	// emptiedDirectories are cleared when a host is reset or leaves. They include all that pkg/bootstrap claims.
	emptiedDirectories = []string{
		"/etc/kubernetes", "/etc/cni", "/opt/containerd", "/run/containerd", "/run/nri", "/usr/libexec/kubernetes",
		"/var/lib/cni", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/containers", "/var/log/pods",
		"/var/lib/sealos", "/var/log/kubernetes", "/opt/cni", "/var/lib/etcd", "/var/lib/slipway",
	}
	disklessDirectories = []string{"/dev", "/proc", "/run", "/sys", "/var/run"}
)

// storageDocument is the Storage document as it is read and written.
type storageDocument struct {
	APIVersion text           `yaml:"apiVersion"`
	Kind       text           `yaml:"kind"`
	Spec       storageSection `yaml:"spec"`
}

type storageSection struct {
	Provider     text            `yaml:"provider"`
	Version      text            `yaml:"version,omitempty"`
	DefaultClass *bool           `yaml:"defaultClass,omitempty"`
	Local        localSection    `yaml:"local,omitempty"`
	Longhorn     longhornSection `yaml:"longhorn,omitempty"`
	Ceph         cephSection     `yaml:"ceph,omitempty"`
}

type localSection struct {
	Path text `yaml:"path"`
}

var storageRules = yamlfit.Rules{
	Extra: map[reflect.Type][]yamlfit.Field{reflect.TypeFor[storageDocument](): dropped("metadata")},
}

func (p *parser) readStorage(root *yaml.Node) *Storage {
	document, fitted := fitDocument[storageDocument](p, root, storageRules)
	spec := document.Spec
	storage := &Storage{
		Provider:     Provider(yamlfit.Fold(spec.Provider.Value)),
		Version:      p.readVersion("spec.version", spec.Version),
		DefaultClass: spec.DefaultClass,
	}
	switch storage.Provider {
	case ProviderLocal:
		storage.Local.Path = p.readDataDirectory("spec.local.path", spec.Local.Path, defaultLocalPath)
	case ProviderLonghorn:
		storage.Longhorn = p.readLonghorn(spec.Longhorn, fitted)
	case ProviderCeph:
		storage.Ceph = p.readCeph(spec.Ceph, fitted)
	default:
		if !p.Rejected("spec.provider") {
			p.Errorf(nearestLine(fitted, "spec", "provider"), "spec.provider must be local, longhorn or ceph%s", yamlfit.Suggest(spec.Provider.Value, providerNames))
		}
		return nil
	}
	// A warning would let someone rely on backups or disks that nothing uses.
	for _, name := range providerNames {
		if section := yamlfit.Get(fitted, "spec", name); section != nil && Provider(name) != storage.Provider {
			p.Errorf(section.Line, "spec.%s has no effect with the provider %s; remove it or change spec.provider", name, storage.Provider)
		}
	}
	return storage
}

func (p *parser) readVersion(field string, given text) string {
	given = given.Trimmed()
	if match := validVersion.FindStringSubmatch(given.Value); match != nil {
		return match[1]
	}
	if given.Value != "" {
		p.Errorf(given.Line, "%s must be a release with three numbers, X.Y.Z, not %q", field, given.Value)
	}
	return ""
}

// readDataDirectory reads the place on each host where volumes are kept.
func (p *parser) readDataDirectory(field string, given text, fallback string) string {
	directory := cmp.Or(given.Trimmed().Value, fallback)
	clean := path.Clean(directory)
	holdsIt := func(outer string) bool { return strings.HasPrefix(clean+"/", outer+"/") }
	switch emptied := slices.IndexFunc(emptiedDirectories, holdsIt); {
	case !path.IsAbs(directory) || clean == "/":
		p.Errorf(given.Line, "%s must be an absolute path below /, such as %s, not %q", field, fallback, directory)
	case strings.ContainsFunc(directory, unicode.IsControl):
		p.Errorf(given.Line, "%s %q has a control character", field, directory)
	case clean != strings.TrimSuffix(directory, "/"):
		p.Errorf(given.Line, `%s %q must have no ".", ".." or "//" in it; did you mean %q?`, field, directory, clean)
	case emptied >= 0:
		p.Errorf(given.Line, "%s must be outside %s, which is emptied when a host leaves the cluster", field, emptiedDirectories[emptied])
	case slices.ContainsFunc(disklessDirectories, holdsIt):
		p.Errorf(given.Line, "%s must be a directory on a mounted disk, which %q is not", field, clean)
	}
	return clean
}

func (s *Storage) document() storageDocument {
	spec := storageSection{Provider: text{Value: string(s.Provider)}, Version: text{Value: s.Version}, DefaultClass: s.DefaultClass}
	switch s.Provider {
	case ProviderLocal:
		spec.Local.Path.Value = s.Local.Path
	case ProviderLonghorn:
		spec.Longhorn = s.Longhorn.section()
	case ProviderCeph:
		spec.Ceph = s.Ceph.section()
	}
	return storageDocument{APIVersion: text{Value: ownAPIVersion}, Kind: text{Value: string(kindStorage)}, Spec: spec}
}
