// Package addon knows Slipway's add-ons: which there are, where upstream has them, and what their bundles hold.
package addon

import "fmt"

// Name is an add-on.
type Name string

// The add-ons.
const (
	LocalPath     Name = "local-path"
	Longhorn      Name = "longhorn"
	Rook          Name = "rook"
	CloudNativePG Name = "cloudnative-pg"
)

// DefaultVersions are what a cluster gets unless its Clusterfile names another.
var DefaultVersions = map[Name]string{LocalPath: "0.0.37", Longhorn: "1.12.1", Rook: "1.20.6", CloudNativePG: "1.30.2"}

// The files of bundles. LocalPath and CloudNativePG have a manifest, and the others their charts.
const (
	ManifestFile     = "manifest.yaml"
	LonghornChart    = "longhorn.tgz"
	RookChart        = "rook-ceph.tgz"
	CephDriversChart = "ceph-csi-drivers.tgz"
	CephClusterChart = "rook-ceph-cluster.tgz"
)

// Ref is a version of an add-on, as X.Y.Z.
type Ref struct {
	Name    Name
	Version string
}

func (r Ref) String() string { return fmt.Sprintf("%s %s", r.Name, r.Version) }

// Content is what an installation needs of a bundle.
type Content struct {
	Files map[string][]byte
	// Images are the full names of the container images that the masters serve.
	Images []string
}
