// Written by `make schema`.
export default [
  {
    "name": "recall",
    "description": "Read a memory with its exact sources and its links, or an entry of the conversation, by id. Use it before you rely on a remembered detail.",
    "inputSchema": {
      "type": "object",
      "required": [
        "id"
      ],
      "properties": {
        "id": {
          "type": "string",
          "description": "An id from memory or from a search."
        },
        "offset": {
          "type": "integer",
          "description": "Read a long result in pages, from this character on."
        }
      }
    }
  },
  {
    "name": "search_memories",
    "description": "Search the memories of this session, including those that were condensed away.",
    "inputSchema": {
      "type": "object",
      "required": [
        "query"
      ],
      "properties": {
        "query": {
          "type": "string",
          "description": "Keywords, identifiers or paths."
        },
        "limit": {
          "type": "integer",
          "description": "How many results: 8 by default, 20 at most."
        },
        "scope": {
          "type": "string",
          "description": "\"project\" takes in its past sessions too.",
          "enum": [
            "session",
            "project"
          ]
        }
      }
    }
  },
  {
    "name": "memory_search",
    "description": "Search the lasting notes of this project: preferences, lessons and decisions.",
    "inputSchema": {
      "type": "object",
      "required": [
        "query"
      ],
      "properties": {
        "query": {
          "type": "string",
          "description": "Keywords, identifiers or paths."
        },
        "limit": {
          "type": "integer",
          "description": "How many results: 8 by default, 20 at most."
        }
      }
    }
  },
  {
    "name": "conversation_search",
    "description": "Search the whole conversation and its tool output, including what was compacted.",
    "inputSchema": {
      "type": "object",
      "required": [
        "query"
      ],
      "properties": {
        "query": {
          "type": "string",
          "description": "Keywords, identifiers or paths."
        },
        "limit": {
          "type": "integer",
          "description": "How many results: 8 by default, 20 at most."
        },
        "scope": {
          "type": "string",
          "description": "\"project\" takes in its past sessions too.",
          "enum": [
            "session",
            "project"
          ]
        }
      }
    }
  },
  {
    "name": "remember",
    "description": "Store a lasting note about this project, for later sessions: a lesson, a decision or a fact that was hard to find. It is kept as your word, not the user's.",
    "inputSchema": {
      "type": "object",
      "required": [
        "text"
      ],
      "properties": {
        "text": {
          "type": "string",
          "description": "One or two sentences that make sense on their own."
        }
      }
    }
  }
];
