package clusterfile

import "net/netip"

// Provider is a kind of storage.
type Provider string

// The values of a Storage document's spec.provider.
const (
	ProviderLocal    Provider = "local"
	ProviderLonghorn Provider = "longhorn"
	ProviderCeph     Provider = "ceph"
)

// Storage is the Storage document. Only the section of its provider is filled in.
type Storage struct {
	Provider Provider
	// Version is the add-on's, as X.Y.Z. Empty keeps the cluster's, and gives a new one Slipway's default.
	Version string
	// DefaultClass makes the provider's class the only default, or no default. If it is nil,
	// the class becomes the default unless the cluster has another.
	DefaultClass *bool
	Local        Local
	Longhorn     Longhorn
	Ceph         Ceph
}

// Local is storage in a directory of each host.
type Local struct {
	Path string
}

// Longhorn is replicated storage in a directory of each host.
type Longhorn struct {
	Path      string
	Snapshots Schedule
	// Backups is nil without a target.
	Backups *Backups
}

// Schedule is a recurring job. With Keep at 0 there is none.
type Schedule struct {
	Cron string
	Keep int
}

// Backups says where and when Longhorn backs volumes up.
type Backups struct {
	Schedule
	// Target is a URL such as s3://bucket@region/path or nfs://server:/path.
	Target string
	// Endpoint is the URL of an S3 service other than Amazon's.
	Endpoint string
	// Either the two keys are given, or SecretName names a Secret that the user keeps, or neither.
	AccessKeyID, SecretAccessKey Secret
	SecretName                   string
}

// Ceph is Ceph through Rook.
type Ceph struct {
	// Monitors is odd. A cluster with fewer hosts runs fewer.
	Monitors int
	// Disks are all that Ceph may use, in file order. A disk's host may be missing from Cluster.Hosts.
	Disks []Disk
}

// Disk is a block device of a host, by its absolute path.
type Disk struct {
	Host   netip.Addr
	Device string
}
