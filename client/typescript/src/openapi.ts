// Written by scripts/types.js. Do not edit.

export type paths = Record<string, never>;
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * AllowanceRequest
         * @description What an agent may ask for. `expires` counts from the first approval.
         *
         *     One that is `standing` covers the agent's calls in any plan. With a `project`, it covers only calls made there.
         */
        AllowanceRequest: {
            /** Tool */
            tool: string;
            /**
             * Args
             * @default {}
             */
            args?: {
                [key: string]: components["schemas"]["Bound"];
            };
            /** Max Calls */
            max_calls: number;
            /**
             * Max Total
             * @default {}
             */
            max_total?: {
                [key: string]: number;
            };
            /** Expires */
            expires: number | string;
            /**
             * Why
             * @default
             */
            why?: string;
            /**
             * Standing
             * @default false
             */
            standing?: boolean;
            /** Project */
            project?: string | null;
        };
        /** AllowanceUse */
        AllowanceUse: {
            /** State */
            state: string;
            /** Calls */
            calls: number;
            /** Calls Left */
            calls_left: number;
            /** Totals */
            totals: {
                [key: string]: number;
            };
            /** Totals Left */
            totals_left: {
                [key: string]: number;
            };
            /** Used At */
            used_at: string | null;
        };
        /**
         * Bound
         * @description One of `equals`, `one_of`, `min` and `max`, `under`, `commands`, `reads_under` and `any`.
         */
        Bound: {
            /** Equals */
            equals?: unknown;
            /** One Of */
            one_of?: unknown[] | null;
            /** Min */
            min?: number | null;
            /** Max */
            max?: number | null;
            /** Under */
            under?: string | null;
            /** Commands */
            commands?: string[] | null;
            /** Reads Under */
            reads_under?: string | null;
            /** Any */
            any?: true | null;
        };
        /**
         * CallAnswer
         * @description Which of the last fields it has depends on `state`.
         */
        CallAnswer: {
            /** Plan Id */
            plan_id: string;
            /** Step Id */
            step_id: string;
            /** Url */
            url: string;
            /**
             * State
             * @enum {string}
             */
            state: "run" | "waiting" | "refused" | "running" | "in_doubt" | "done";
            /** Args */
            args?: {
                [key: string]: unknown;
            } | null;
            /** Attempt Id */
            attempt_id?: number | null;
            /** Idempotency Key */
            idempotency_key?: string | null;
            /** Why */
            why?: string | null;
            gate?: components["schemas"]["GateAnswer"] | null;
            /** Code */
            code?: string | null;
            /** Message */
            message?: string | null;
            /** Output */
            output?: unknown;
            failure?: components["schemas"]["CallFailure"] | null;
            /**
             * Feedback
             * @description What people have said, and no other answer has carried.
             * @default []
             */
            feedback?: components["schemas"]["Feedback"][];
        };
        /** CallFailure */
        CallFailure: {
            /** Code */
            code: string;
            /** Message */
            message: string;
            /** Kind */
            kind: string;
        };
        /** Claim */
        Claim: {
            /** Attempt Id */
            attempt_id: number;
            /** Plan Id */
            plan_id: string;
            /** Version */
            version: number;
            /** Step Id */
            step_id: string;
            /** Attempt */
            attempt: number;
            /** Tool */
            tool: string | null;
            /** Args */
            args: {
                [key: string]: unknown;
            };
            /** Inputs */
            inputs: {
                [key: string]: unknown;
            };
            /** Missing */
            missing: string[];
            /** Idempotency Key */
            idempotency_key: string;
            /** Step */
            step: {
                [key: string]: unknown;
            };
            /** Constraints */
            constraints: {
                [key: string]: unknown;
            }[];
            /**
             * Token
             * @description Of a delegated step: for the sub-agent, and for one child plan.
             */
            token?: string | null;
            /**
             * Feedback
             * @description What people have said, and no other answer has carried.
             * @default []
             */
            feedback?: components["schemas"]["Feedback"][];
        };
        /** Cost */
        Cost: {
            /** Spent */
            spent: number;
            /** Reserved */
            reserved: number;
            /** Budget */
            budget: number | null;
            /** At Risk */
            at_risk: boolean;
        };
        /** Decision */
        Decision: {
            /** Person */
            person: string;
            /** Decision */
            decision: string;
            /** Comment */
            comment: string;
            /**
             * At
             * Format: date-time
             */
            at: string;
            /** Counts */
            counts: boolean;
            /** Messages */
            messages: number;
            /** Via */
            via: string | null;
            /** Vouchers */
            vouchers: string[];
        };
        /** Effect */
        Effect: {
            /** Step Id */
            step_id: string;
            /** Version */
            version: number;
            /** Tool */
            tool: string | null;
            /** Args */
            args: {
                [key: string]: unknown;
            };
            /** Receipt */
            receipt: unknown;
            /** Source */
            source: string;
        };
        /** Error */
        Error: {
            /** Code */
            code: string;
            /** Message */
            message: string;
            /** Problems */
            problems?: components["schemas"]["Problem"][] | null;
        };
        /** Failure */
        Failure: {
            /**
             * Kind
             * @default unknown
             * @enum {string}
             */
            kind?: "retryable" | "waiting" | "business" | "partial" | "error" | "escalate" | "unknown";
            /**
             * Code
             * @default failed
             */
            code?: string;
            /**
             * Message
             * @default
             */
            message?: string;
            /** Retry After */
            retry_after?: number | string | null;
            /** Choices */
            choices?: unknown[] | null;
            /** Answer Schema */
            answer_schema?: {
                [key: string]: unknown;
            } | null;
        };
        /** Feedback */
        Feedback: {
            /** Id */
            id: number;
            /**
             * Kind
             * @enum {string}
             */
            kind: "comment" | "amendment" | "constraint" | "refusal" | "cancel";
            /** Step Id */
            step_id: string | null;
            /** Author */
            author: string;
            /**
             * Text
             * @description Who said what, about what. Give it to the model as it is.
             */
            text: string;
        };
        /** GateAnswer */
        GateAnswer: {
            /** Id */
            id: number;
            /** Url */
            url: string;
            /** Plan Id */
            plan_id: string;
            /** Version */
            version: number;
            /** Step Id */
            step_id: string | null;
            /** Kind */
            kind: string;
            /** State */
            state: string;
            /** Summary */
            summary: string;
            /** Risk */
            risk: string;
            /** Preview */
            preview: {
                [key: string]: unknown;
            };
            /** Digest */
            digest: string;
            /** Show */
            show: {
                [key: string]: unknown;
            }[];
            /** Sources */
            sources: {
                [key: string]: {
                    [key: string]: string;
                }[];
            };
            /** Flags */
            flags: string[];
            /** Requires */
            requires: components["schemas"]["Requirement"][];
            /** Decisions */
            decisions: components["schemas"]["Decision"][];
            /** Note */
            note: string;
            allowance: components["schemas"]["AllowanceUse"] | null;
            /** Not Covered */
            not_covered: components["schemas"]["NotCovered"][];
            /**
             * Suggested
             * @description Terms to send as `allow`, to spare the next such question.
             */
            suggested: {
                [key: string]: unknown;
            }[];
            /** Answer Schema */
            answer_schema: {
                [key: string]: unknown;
            } | null;
            /**
             * Opened At
             * Format: date-time
             */
            opened_at: string;
            /** Expires At */
            expires_at: string | null;
        };
        /** Hint */
        Hint: {
            /**
             * Description
             * @default
             */
            description?: string;
            /**
             * Args Schema
             * @default {}
             */
            args_schema?: {
                [key: string]: unknown;
            };
            /**
             * Annotations
             * @default {}
             */
            annotations?: {
                [key: string]: unknown;
            };
        };
        /** Level */
        Level: {
            /** After */
            after: number;
            /** Group */
            group: string;
        };
        /** NewCall */
        NewCall: {
            /** Tool */
            tool: string;
            /**
             * Args
             * @default {}
             */
            args?: {
                [key: string]: unknown;
            };
            /**
             * Call Id
             * @description Any text. It is unique in its run, or else for its agent.
             */
            call_id: string;
            /** Plan Id */
            plan_id?: string | null;
            /** Goal */
            goal?: string | null;
            /** Why */
            why?: string | null;
            /** Timeout */
            timeout?: number | string | null;
            /** Lease */
            lease?: number | string | null;
            /**
             * Take Over
             * @description With no `plan_id`: take over the same call, if its asker has given up.
             * @default false
             */
            take_over?: boolean;
            /**
             * Messages
             * @default []
             */
            messages?: components["schemas"]["NewMessage"][];
            /** On Behalf Of */
            on_behalf_of?: string | null;
            /**
             * Wait
             * @description Seconds to wait. More than 60 counts as 60.
             * @default 0
             */
            wait?: number;
            /** @description It only fills the form in which an admin rates the tool. */
            tool_hint?: components["schemas"]["Hint"] | null;
        };
        /** NewMessage */
        NewMessage: {
            /**
             * Id
             * @description One that is stored is skipped.
             */
            id: string;
            /**
             * Role
             * @enum {string}
             */
            role: "user" | "assistant" | "other";
            /**
             * Text
             * @default
             */
            text?: string;
        };
        /** NotCovered */
        NotCovered: {
            /** Allowance */
            allowance: number;
            /** Code */
            code: string;
            /** About */
            about: string;
            /** Why */
            why: string;
        };
        /** Plan */
        Plan: {
            /** Plan Id */
            plan_id: string;
            /** Url */
            url: string;
            /** Goal */
            goal: string;
            /** Agent */
            agent: string;
            /** On Behalf Of */
            on_behalf_of: string | null;
            /**
             * Parent
             * @description Of a child plan: the plan_id of the plan that delegated it.
             */
            parent: string | null;
            /** State */
            state: string;
            /** Version */
            version: number | null;
            /** Latest Version */
            latest_version: number;
            /** Constraint Version */
            constraint_version: number;
            /** Purged At */
            purged_at: string | null;
            /** Stopped */
            stopped: string | null;
            /** Open */
            open: boolean;
            cost: components["schemas"]["Cost"];
            /** Steps */
            steps: components["schemas"]["Step"][];
            /** Triggers */
            triggers: components["schemas"]["Trigger"][];
            /** Effects */
            effects: components["schemas"]["Effect"][];
            /**
             * Feedback
             * @description All that people have said to the agent.
             * @default []
             */
            feedback?: components["schemas"]["Feedback"][];
        };
        /** Problem */
        Problem: {
            /** Code */
            code: string;
            /** Severity */
            severity: string;
            /** Path */
            path: string;
            /** Step */
            step: string | null;
            /** Message */
            message: string;
            /** Line */
            line: number | null;
        };
        /** Receipt */
        Receipt: {
            /** Attempt Id */
            attempt_id: number;
            /** Step State */
            step_state: string;
            /** Plan State */
            plan_state: string;
        };
        /** Requirement */
        Requirement: {
            /** Group */
            group: string | null;
            /** Quorum */
            quorum: number;
            /** Rule */
            rule: string | null;
            /** Why */
            why: string;
            /** Escalate After */
            escalate_after: number | null;
            /** Escalate To */
            escalate_to: string | null;
            /**
             * Escalate Further
             * @default []
             */
            escalate_further?: components["schemas"]["Level"][];
            /** Via */
            via?: string[] | null;
        };
        /** Result */
        Result: {
            /**
             * Status
             * @enum {string}
             */
            status: "succeeded" | "failed";
            /** Output */
            output?: unknown;
            /** As Of */
            as_of?: string | null;
            /** Cost */
            cost?: number | null;
            /** Receipt */
            receipt?: unknown;
            failure?: components["schemas"]["Failure"] | null;
        };
        /** Step */
        Step: {
            /** Id */
            id: string;
            /** State */
            state: string;
            /** Waiting On */
            waiting_on: string[];
            /** Why */
            why: string | null;
            /** Attempts */
            attempts: number;
            /** Output */
            output: unknown;
            failure: components["schemas"]["StepFailure"] | null;
            /**
             * Child
             * @description Of a delegated step: the plan_id of its latest child plan.
             */
            child: string | null;
        };
        /** StepFailure */
        StepFailure: {
            /** Code */
            code: string;
            /** Message */
            message: string;
        };
        /** StoredMessage */
        StoredMessage: {
            /** Id */
            id: string;
            /** Role */
            role: string;
            /** Text */
            text: string;
            /**
             * At
             * Format: date-time
             */
            at: string;
        };
        /** Trigger */
        Trigger: {
            /** Id */
            id: number;
            /** Reason */
            reason: string;
            /** Evidence */
            evidence: unknown;
            /** Steps */
            steps: string[];
            /** Assumptions */
            assumptions: string[];
            /** Scope */
            scope: string[];
            /** Resolved By */
            resolved_by: number | null;
            /** Withdrawn */
            withdrawn: boolean;
        };
        /** Wanted */
        Wanted: {
            /** Plan Id */
            plan_id?: string | null;
            /** Step Id */
            step_id?: string | null;
            /** Tools */
            tools?: string[] | null;
            /**
             * Delegated
             * @description Only steps that are delegated to the caller.
             * @default false
             */
            delegated?: boolean;
            /**
             * Wait
             * @description Seconds to wait. More than 60 counts as 60.
             * @default 0
             */
            wait?: number;
            /** Lease */
            lease?: number | string | null;
        };
    };
    responses: never;
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export type operations = Record<string, never>;
