// Package render shows plans, events and status to people. It decides nothing.
package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/slipway-k8s/slipway/pkg/processor"
)

const podsShown = 5

func newTable(w io.Writer) *tabwriter.Writer { return tabwriter.NewWriter(w, 0, 0, 2, ' ', 0) }

// Plan leaves out the refusals, which Plan.Err reports.
func Plan(w io.Writer, plan *processor.Plan) {
	switch {
	case len(plan.Changes) > 0:
		fmt.Fprintf(w, "Plan for cluster %s:\n", plan.Cluster)
	case len(plan.Refusals) == 0:
		fmt.Fprintf(w, "Cluster %s needs no change.\n", plan.Cluster)
	}
	table := newTable(w)
	for _, change := range plan.Changes {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", change.Action, cmp.Or(change.Host, "cluster"), strings.TrimSpace(fmt.Sprintf("%-6s  %s", change.Role, details(change))))
	}
	table.Flush()
	if quorum := plan.Quorum; quorum != nil {
		fmt.Fprintf(w, "etcd before: %s; after: %s\n", describeQuorum(quorum.Before), describeQuorum(quorum.After))
	}
	if len(plan.Changes) > 0 && len(plan.Steps) > 0 {
		fmt.Fprintln(w, "Steps:", strings.Join(plan.Steps, ", "))
	}
	for _, warning := range plan.Warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
	for _, change := range plan.Changes {
		if change.Manifest != "" {
			fmt.Fprintf(w, "---\n# %s\n%s\n", change.Detail, strings.Trim(strings.TrimPrefix(change.Manifest, "---\n"), "\n"))
		}
	}
}

func details(change processor.Change) string {
	if len(change.Pods) == 0 {
		return change.Detail
	}
	pods := "evicts " + strings.Join(change.Pods[:min(len(change.Pods), podsShown)], ", ")
	if more := len(change.Pods) - podsShown; more > 0 {
		pods += fmt.Sprintf(" and %d more", more)
	}
	return strings.TrimPrefix(change.Detail+"; "+pods, "; ")
}

func describeQuorum(quorum processor.Quorum) string {
	return fmt.Sprintf("%d of %d voters up, %d needed", quorum.Healthy, quorum.Voters, quorum.Needed)
}

// Status prints a table of hosts, and what is wrong.
func Status(w io.Writer, status *processor.Status) {
	health := map[bool]string{true: "healthy", false: "NOT healthy"}[status.Healthy]
	fmt.Fprintf(w, "Cluster %s (%s) is %s.\n\n", status.Cluster, status.Image, health)
	table := newTable(w)
	fmt.Fprintln(table, "ADDRESS\tNAME\tROLE\tSTATUS\tVERSION")
	for _, host := range status.Hosts {
		ready := map[bool]string{true: "Ready", false: "NotReady"}[host.Ready]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", host.Address, host.Name, host.Role, ready, host.Version)
	}
	table.Flush()
	if len(status.EtcdMembers) > 0 {
		fmt.Fprintln(w, "\netcd members:", strings.Join(status.EtcdMembers, ", "))
	}
	storageStatus(w, status)
	for _, problem := range status.Problems {
		fmt.Fprintln(w, "problem:", problem)
	}
}

func storageStatus(w io.Writer, status *processor.Status) {
	if storage := status.Storage; storage != nil {
		fmt.Fprintf(w, "storage: %s; classes: %s\n", strings.TrimSpace(storage.Provider+" "+storage.Version), cmp.Or(strings.Join(storage.Classes, ", "), "none"))
	}
	if len(status.Databases) > 0 {
		table := newTable(w)
		fmt.Fprintln(table, "\nDATABASE\tREADY\tPRIMARY\tSERVICE\tSECRET\tCONFIGMAP")
		for _, db := range status.Databases {
			fmt.Fprintf(table, "%s/%s\t%d/%d\t%s\t%s\t%s\t%s\n", db.Namespace, db.Name, db.Ready, db.Instances, db.Primary, db.Service, db.Secret, db.ConfigMap)
		}
		table.Flush()
	}
	for _, warning := range status.Warnings {
		fmt.Fprintln(w, "warning:", warning)
	}
}
