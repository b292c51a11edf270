// Package longhorn is the storage provider that keeps replicas of each volume in a directory of several hosts.
package longhorn

import (
	"context"
	"fmt"
	"strings"

	"github.com/slipway-k8s/slipway/internal/storage"
	"github.com/slipway-k8s/slipway/internal/storage/hostprep"
	"github.com/slipway-k8s/slipway/pkg/clusterfile"
)

// Class is the StorageClass for volumes that one node mounts at a time.
const Class = "longhorn-rwo"

const (
	sharedClass = "longhorn-rwx"
	driver      = "driver.longhorn.io"
)

type provider struct{ spec *clusterfile.Storage }

// New is the provider. With a nil spec only Name and Evacuate may be called.
func New(spec *clusterfile.Storage) storage.Provider { return provider{spec} }

func (provider) Name() string { return string(clusterfile.ProviderLonghorn) }

// multipathBlacklist names the iSCSI target inside Longhorn's engine, so that the host's real SAN disks stay in multipathd's care.
const multipathBlacklist = `# multipathd would claim Longhorn's volumes, which then could not be mounted.
blacklist {
	device {
		vendor "^IET"
		product "^VIRTUAL-DISK"
	}
}
`

func (p provider) PrepareHost(ctx context.Context, _ *storage.Site, node storage.Node) (storage.Plan, error) {
	return hostprep.Plan(ctx, node, hostprep.Needs{
		Name: p.Name(),
		Packages: []hostprep.Package{
			{Program: "iscsiadm", Apt: "open-iscsi", Dnf: "iscsi-initiator-utils", Zypper: "open-iscsi"},
			{Program: "mount.nfs", Apt: "nfs-common", Dnf: "nfs-utils", Zypper: "nfs-client"},
			{Program: "cryptsetup", Apt: "cryptsetup", Dnf: "cryptsetup", Zypper: "cryptsetup"},
			{Program: "dmsetup", Apt: "dmsetup", Dnf: "device-mapper", Zypper: "device-mapper"},
			{Program: "bash", Apt: "bash", Dnf: "bash", Zypper: "bash"},
			{Program: "curl", Apt: "curl", Dnf: "curl", Zypper: "curl"},
			{Program: "awk", Apt: "mawk", Dnf: "gawk", Zypper: "gawk"},
		},
		Modules: []string{"iscsi_tcp", "dm_crypt", "nfs"},
		Files: []hostprep.File{
			{Path: "/etc/iscsi/initiatorname.iscsi", Content: "InitiatorName=iqn.2016-04.com.open-iscsi:" + node.Name + "\n", OnlyIfAbsent: true},
			{Path: "/etc/multipath/conf.d/slipway-longhorn.conf", Content: multipathBlacklist, Reader: "multipathd.service"},
		},
		Units: []string{"iscsid.service"},
	})
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

func listed(names []string) string { return strings.Join(names, ", ") }
