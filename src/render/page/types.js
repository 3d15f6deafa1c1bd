// The shape of the data that memprof puts in the page. A series has a number for each slice of the run.

/** @typedef {import("./selection.js").Choice} Choice */

/**
 * @typedef {object} Heat
 * @property {number} rowBytes
 * @property {number} peak The cost of the hottest cell.
 * @property {{address: string, cells: string}[]} rows Only those that were touched. A cell is a
 *     base-36 digit that grows with the square root of its cost.
 *
 * @typedef {object} DataObject
 * @property {string} name
 * @property {boolean} isData False for a stand-in such as [no access].
 * @property {number} blocks
 * @property {number} bytes
 * @property {Heat} [byAddress] Only the costliest objects have these two.
 * @property {Heat} [byPageOffset]
 *
 * @typedef {object} Leaf The samples of one object, field and source line.
 * @property {number} object
 * @property {string} field
 * @property {string} line
 * @property {string} function
 * @property {number[]} cost A series.
 * @property {number[]} samples A series.
 * @property {number} [layout]
 * @property {number} [member] Which of the layout's fields.
 *
 * @typedef {object} Latency
 * @property {number} object The first object without heat maps stands for all such.
 * @property {number} level
 * @property {number} bucket Two for each power of two, from 1.
 * @property {number[]} samples A series.
 *
 * @typedef {{name: string, type: string, offset: number, size: number}} Field
 *
 * @typedef {object} Layout
 * @property {string} name
 * @property {number} size
 * @property {number} hotLines
 * @property {Field[]} fields
 * @property {{size: number, hotLines: number}} [better] What another order would give.
 *
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {string} source
 * @property {string} unit
 * @property {string} latencyUnit
 * @property {string[]} header
 * @property {number} [accessCost] With a timer, the time at instructions that touch memory.
 * @property {DataObject[]} objects Costliest first.
 * @property {Leaf[]} leaves
 * @property {string[]} levels
 * @property {Latency[]} latencies
 * @property {Layout[]} layouts
 *
 * @typedef {object} ReportData
 * @property {"report"} kind
 * @property {string} title
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {number} durationNs
 * @property {SampledEvent[]} events
 */
