package action

import (
	"cmp"
	"slices"
	"strings"

	"github.com/safe4-proxy/safe4/internal/reply"
	"github.com/safe4-proxy/safe4/internal/store"
)

// The sizes of a page.
const (
	DefaultLimit = 20
	MaxLimit     = 100
)

// agentsKey lists every agent that has had an action.
const agentsKey = "action-agents"

// tally counts an agent's actions, in the order of Statuses.
type tally [len(Statuses)]int

func tallyKey(agent string) string { return "action-count/" + agent }

func indexPrefix(agent string, status Status) string {
	return "action-index/" + agent + "/" + string(status) + "/"
}

// mirror turns an id into text that sorts newest first, and back.
func mirror(id string) string {
	return strings.Map(func(c rune) rune { return '0' + 'z' - c }, id)
}

// reindex files an action under a new status. Either status may be unborn.
func reindex(tx *store.Tx, j *job, from, to Status) error {
	if j.Kind != kindAction {
		return nil
	}
	counts, known, err := store.Load[tally](tx, tallyKey(j.Agent))
	if err == nil && !known {
		var agents []string
		agents, _, err = store.Load[[]string](tx, agentsKey)
		tx.Save(agentsKey, append(slices.Clip(agents), j.Agent))
	}
	if from != unborn {
		counts[slices.Index(Statuses[:], from)]--
		tx.Delete(indexPrefix(j.Agent, from) + mirror(j.ID))
	}
	if to != unborn {
		counts[slices.Index(Statuses[:], to)]++
		tx.Save(indexPrefix(j.Agent, to)+mirror(j.ID), store.Raw("1"))
	}
	tx.Save(tallyKey(j.Agent), counts)
	return err
}

// Filter selects actions. Each field is optional.
type Filter struct {
	Agent  string
	Status Status
	// Before is the id of the last action of the page before.
	Before string
	Limit  int
}

// Page is some actions, newest first, and how many the filter has in all.
type Page struct {
	Data  []*Action `json:"data"`
	Total int       `json:"total"`
}

// eachTally visits the count of each status, for one agent or for all.
func eachTally(from store.Snapshot, agent string, visit func(agent string, status Status, count int) error) (err error) {
	agents := []string{agent}
	if agent == "" {
		if agents, _, err = store.Read[[]string](from, agentsKey); err != nil {
			return err
		}
	}
	for _, agent := range agents {
		counts, _, err := store.Read[tally](from, tallyKey(agent))
		for i := 0; i < len(counts) && err == nil; i++ {
			err = visit(agent, Statuses[i], counts[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Depth counts the stored actions of each status. It reads one record for each agent.
func Depth(from store.Snapshot) (map[Status]int, error) {
	depth := map[Status]int{}
	for _, status := range Statuses {
		depth[status] = 0
	}
	return depth, eachTally(from, "", func(_ string, status Status, count int) error {
		depth[status] += count
		return nil
	})
}

// List is a page of actions for an operator, with credentials taken out.
func List(from store.Snapshot, filter Filter) (Page, error) { return list(from, filter, Read) }

func list(from store.Snapshot, filter Filter, read func(store.Snapshot, string) (*Action, error)) (page Page, err error) {
	if filter.Status != "" && !slices.Contains(Statuses[:], filter.Status) {
		return page, reply.Invalid("status must be one of %v.", Statuses)
	} else if filter.Limit < 0 {
		return page, reply.Invalid("limit must be from 1 to %d.", MaxLimit)
	}
	limit := min(cmp.Or(filter.Limit, DefaultLimit), MaxLimit)
	var mirrored []string
	err = eachTally(from, filter.Agent, func(agent string, status Status, count int) error {
		if count == 0 || filter.Status != "" && filter.Status != status {
			return nil
		}
		page.Total += count
		// Stopping at the count spares a walk over the keys that were deleted.
		prefix, wanted := indexPrefix(agent, status), min(count, limit)
		return store.Visit(from, prefix, prefix+mirror(filter.Before)+"!", func(key string, _ []byte) error {
			mirrored = append(mirrored, key[len(prefix):])
			if wanted--; wanted == 0 {
				return store.ErrStop
			}
			return nil
		})
	})
	slices.Sort(mirrored)
	page.Data = make([]*Action, min(limit, len(mirrored)))
	for i := 0; i < len(page.Data) && err == nil; i++ {
		page.Data[i], err = read(from, mirror(mirrored[i]))
	}
	return page, err
}
