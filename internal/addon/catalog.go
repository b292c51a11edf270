package addon

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
)

// postgresImage is what CloudNativePG's default version runs by default. Its manifest does not name it.
const (
	postgresImage   = "ghcr.io/cloudnative-pg/postgresql:18.7-system-trixie"
	postgresProgram = "postgresql"
)

// site is where upstream publishes, and the variable that names a mirror of it.
type site struct{ variable, upstream string }

var (
	localPathSite = site{"SLIPWAY_LOCAL_PATH_URL", "https://raw.githubusercontent.com/rancher/local-path-provisioner"}
	postgresSite  = site{"SLIPWAY_CLOUDNATIVE_PG_URL", "https://github.com/cloudnative-pg/cloudnative-pg/releases/download"}
	longhornSite  = site{"SLIPWAY_LONGHORN_URL", "https://charts.longhorn.io"}
	rookSite      = site{"SLIPWAY_ROOK_URL", "https://charts.rook.io/release"}
	cephCSISite   = site{"SLIPWAY_CEPH_CSI_URL", "https://ceph.github.io/ceph-csi-operator"}
)

// part is one file of a bundle.
type part struct {
	file string
	site site
	// path is a manifest's below the site, with VERSION in it. A chart has none: its repository's index tells.
	path string
	// program is the container image that a manifest tags with the add-on's version.
	program string
	// follows, if set, is a dependency of the add-on's first chart whose version this chart has.
	follows string
}

func (p part) isChart() bool     { return p.path == "" }
func (p part) chartName() string { return strings.TrimSuffix(p.file, ".tgz") }

var catalog = map[Name][]part{
	LocalPath:     {{file: ManifestFile, site: localPathSite, path: "vVERSION/deploy/local-path-storage.yaml", program: "local-path-provisioner"}},
	CloudNativePG: {{file: ManifestFile, site: postgresSite, path: "vVERSION/cnpg-VERSION.yaml", program: "cloudnative-pg"}},
	Longhorn:      {{file: LonghornChart, site: longhornSite}},
	Rook: {
		{file: RookChart, site: rookSite},
		{file: CephDriversChart, site: cephCSISite, follows: "ceph-csi-operator"},
		{file: CephClusterChart, site: rookSite},
	},
}

var (
	providerWords  = map[string]Name{"local": LocalPath, "ceph": Rook, "postgres": CloudNativePG}
	versionPattern = regexp.MustCompile(`^(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})$`)
)

// Names lists the add-ons in order.
func Names() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(catalog)) {
		names = append(names, string(name))
	}
	return names
}

// ParseRef reads an add-on's name or its provider's, and a version that may begin with v, or be empty for the default.
func ParseRef(word, version string) (Ref, error) {
	name := cmp.Or(providerWords[word], Name(word))
	ref := Ref{name, strings.TrimPrefix(cmp.Or(version, DefaultVersions[name]), "v")}
	return ref, ref.validate()
}

func (r Ref) validate() error {
	if catalog[r.Name] == nil {
		return fault.BadInput("there is no add-on %q: use one of %s", r.Name, strings.Join(Names(), ", "))
	}
	if !versionPattern.MatchString(r.Version) {
		return fault.BadInput("%q is not a version of %s: write it as X.Y.Z, such as %s", r.Version, r.Name, DefaultVersions[r.Name])
	}
	return nil
}
