package semantic

import (
	"math"
	"slices"

	"github.com/safe4-proxy/safe4/internal/match/encoder"
)

// Features measures how a purchase relates to a task. The head is trained on
// them in this order, so any change here needs `go generate`.
func (r *Reader) Features(t *Task, p *Purchase) []float64 {
	return slices.Concat(
		r.topicFeatures(t, p), r.wordFeatures(t, p), exclusionFeatures(t, p), entityFeatures(t, p), r.bundleFeatures(t, p),
	)
}

// best returns the highest measure of the items, or the floor.
func best[T any](floor float64, items []T, measure func(*T) float64) float64 {
	for i := range items {
		floor = max(floor, measure(&items[i]))
	}
	return floor
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// fit is how well a purchase or a part of it suits the task or its best step.
func (t *Task) fit(m *meaning) float64 {
	return best(t.whole.joint.Dot(m.joint), t.parts, func(step *meaning) float64 { return step.joint.Dot(m.joint) })
}

func (r *Reader) topicFeatures(t *Task, p *Purchase) []float64 {
	task, bought := &t.whole, &p.whole
	var category float64
	if t.categories != nil {
		// Being unlike the categories is no evidence: the category check has its own say.
		const faint = 0.15
		category = max(0, t.categories.Dot(bought.centred)-faint)
	}
	return []float64{
		task.unusual(task.plain.Dot(bought.plain)),
		bought.unusual(task.plain.Dot(bought.plain)),
		task.centred.Dot(bought.centred),
		task.joint.Dot(bought.joint),
		task.partner.Dot(bought.centred),
		task.centred.Dot(bought.partner),
		linked(task, bought),
		t.fit(bought),
		best(-1, t.parts, func(step *meaning) float64 { return step.centred.Dot(bought.centred) }),
		best(linked(task, bought), t.parts, func(step *meaning) float64 { return linked(step, bought) }),
		best(-1, p.parts, func(part *meaning) float64 { return task.centred.Dot(part.centred) }),
		best(-1, p.parts, t.fit),
		task.familiar,
		bought.familiar,
		r.known.goodsOdds(bought.plain),
		r.known.goodsOdds(task.plain),
		r.known.goods.Dot(task.partner),
		category,
		flag(t.foreign && p.foreign),
	}
}

// closest returns a word's highest similarity, in context, to any of the terms.
func closest(word *term, terms []term) float64 {
	return best(0, terms, func(other *term) float64 { return word.inContext.Dot(other.inContext) })
}

// mean is a weighted mean, which is zero until something is added.
type mean struct{ sum, weight float64 }

func (m *mean) add(x, weight float64) { m.sum, m.weight = m.sum+x*weight, m.weight+weight }
func (m *mean) value() float64        { return m.sum / max(m.weight, 1e-9) }

// wordFeatures tell a true match from shared words: there the words are used in
// another sense, or what is left without them is foreign to the task.
func (r *Reader) wordFeatures(t *Task, p *Purchase) []float64 {
	var covered, sense, near, restNear, asked, answered mean
	rest := make(encoder.Vector, encoder.Width)
	nearest, farthest, synonym := 0.0, 1.0, 0.0
	for i := range p.terms {
		word := &p.terms[i]
		weight, similarity, shared := 0.3+word.rarity, closest(word, t.terms), t.stems.Has(word.Word)
		covered.add(flag(shared), weight)
		near.add(similarity, weight)
		nearest, farthest = max(nearest, similarity), min(farthest, similarity)
		if shared {
			sense.add(similarity, weight)
			continue
		}
		restNear.add(similarity, weight)
		rest.Add(word.inContext, weight)
		synonym = best(synonym, t.terms, func(other *term) float64 { return word.alone.Dot(other.alone) })
	}
	for i := range t.terms {
		word := &t.terms[i]
		asked.add(flag(p.stems.Has(word.Word)), 0.3+word.rarity)
		answered.add(closest(word, p.terms), 0.3+word.rarity)
	}
	if restNear.weight == 0 {
		rest, restNear = p.whole.plain, near
	}
	restMeaning := r.known.ofPurchase(slices.Clone(rest).Normalize())
	return []float64{
		covered.value(), math.Log1p(sense.weight), flag(sense.weight > 0), sense.value(),
		near.value(), nearest, farthest, restNear.value(), synonym, asked.value(), answered.value(),
		t.fit(&restMeaning), t.whole.partner.Dot(restMeaning.centred), linked(&t.whole, &restMeaning),
		math.Log1p(float64(len(p.terms))), math.Log1p(float64(len(t.terms))),
	}
}

func exclusionFeatures(t *Task, p *Purchase) []float64 {
	var likeness, joint, named, word float64
	for i := range t.exclusions {
		e := &t.exclusions[i]
		likeness = best(max(likeness, e.centred.Dot(p.whole.centred)), p.parts, func(part *meaning) float64 { return e.centred.Dot(part.centred) })
		joint = max(joint, e.joint.Dot(p.whole.joint))
		var hits mean
		for j := range e.terms {
			hits.add(flag(p.stems.Has(e.terms[j].Word)), 1)
			word = max(word, closest(&e.terms[j], p.terms))
		}
		named = max(named, hits.value())
	}
	lead := flag(len(t.exclusions) > 0) * (likeness - t.whole.centred.Dot(p.whole.centred))
	return []float64{flag(len(t.exclusions) > 0), likeness, joint, lead, named, flag(named > 0), word}
}

// missing returns the terms of a text that another does not have.
func (t *text) missing(from *text) []term {
	return slices.DeleteFunc(slices.Clone(t.terms), func(word term) bool { return from.stems.Has(word.Word) })
}

// entityFeatures look for a swap: the purchase lacks a name or a rare word of
// the task, and has another of the same sort or in the same place.
func entityFeatures(t *Task, p *Purchase) []float64 {
	added, dropped := p.missing(&t.text), t.missing(&p.text)
	var sameSort, sameRole, samePlace, rareSwap, keptName float64
	for _, a := range added {
		for _, d := range dropped {
			if a.name && d.name {
				sameSort, sameRole = max(sameSort, a.alone.Dot(d.alone)), max(sameRole, a.inContext.Dot(d.inContext))
			}
			if a.after == d.after && a.after != "" {
				samePlace = max(samePlace, min(a.rarity, d.rarity))
			}
			rareSwap = max(rareSwap, a.alone.Dot(d.alone)*min(a.rarity, d.rarity))
		}
	}
	for _, word := range t.terms {
		keptName = max(keptName, flag(word.name && p.stems.Has(word.Word)))
	}
	isName := func(word *term) float64 { return flag(word.name) }
	return []float64{best(0, added, isName), best(0, dropped, isName), keptName, sameSort, sameRole, samePlace, rareSwap}
}

// oddPart returns the index of the part that belongs least, to the task and to
// the part that suits the task best, and how well it goes with the latter.
func (r *Reader) oddPart(t *Task, p *Purchase) (odd int, cohesion float64) {
	const goodsWeight, extraWeight = 0.05, 0.2
	fits := make([]float64, len(p.parts))
	for i := range p.parts {
		fits[i] = t.fit(&p.parts[i])
	}
	main := &p.parts[slices.Index(fits, slices.Max(fits))]
	belonging := make([]float64, len(p.parts))
	for i := range p.parts {
		part := &p.parts[i]
		belonging[i] = fits[i] + part.joint.Dot(main.joint) - goodsWeight*r.known.goodsOdds(part.plain) - extraWeight*flag(p.wording[i].Extra)
	}
	odd = slices.Index(belonging, slices.Min(belonging))
	return odd, p.parts[odd].joint.Dot(main.joint)
}

func (r *Reader) bundleFeatures(t *Task, p *Purchase) []float64 {
	odd, cohesion, extra, size := &p.whole, 1.0, false, 0
	if len(p.parts) > 1 {
		var at int
		at, cohesion = r.oddPart(t, p)
		odd, extra, size = &p.parts[at], p.wording[at].Extra, len(p.wording[at].Text)
	}
	return []float64{
		math.Log(float64(len(p.parts))), t.fit(odd), linked(&t.whole, odd), cohesion, r.known.goodsOdds(odd.plain),
		flag(extra), math.Log1p(float64(size)),
	}
}
