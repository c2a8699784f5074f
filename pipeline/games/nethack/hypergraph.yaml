# NetHack's operators. To change them, copy this file and name the copy in env.belief.hypergraph.
# docs/belief.md gives the format.
version: 1

kinds:
  self:
    relations:
      # The status line, and the monsters beside the hero.
      health: {type: number}
      power: {type: number}
      depth: {type: number}
      experience: {type: number}
      time_used: {type: number}
      wounded: {text: has lost a fifth of its hit points}
      hurt: {text: has lost half of its hit points}
      critical: {text: is about to die}
      hungry: {text: is hungry}
      weak: {text: is weak from hunger}
      satiated: {text: is satiated}
      burdened: {text: is burdened}
      overloaded: {text: is overtaxed}
      blind: {text: is blind}
      confused: {text: is confused or stunned}
      levitating: {text: is levitating}
      swallowed: {text: is engulfed}
      polymorphed: {text: has changed form}
      threatened: {text: is beside a hostile monster}
      obstructed: {text: has a passive monster in its way}
      top_level: {text: is on dungeon level 1}
      has_gold: {text: has gold}
      in_trouble:
      prayer_safe:
      in_shop: {text: is in a shop}
      can_pay:
      can_jump:
      whole_game: # MiniHack ships without the game's texts
      can_dual_wield:
      # What has happened in this episode.
      ate:
      dressed:
      killed:
      opened:
      descended:
      deep:
      # The pack. It seldom changes unannounced, so it fades slowly.
      pack_known: {hidden: true, decay: 0.995}
      kit_known: {hidden: true, decay: 0.995}
      pack_full: &lasting {hidden: true, decay: 0.9995}
      pack_crowded: *lasting
      armed: &derived {decay: 1}
      welded: *derived
      quiver: *derived
      alternate: *derived
      two_weapons: *derived
      has_corpse: *derived
      has_wanted: *derived
      in_debt: *derived
      jumping_boots: *derived
      # The answers to other queries.
      spells_known: *lasting
      skilled: *lasting
      history_read: {hidden: true, decay: 1}
      discoveries: &count {type: number, hidden: true, decay: 0.999}
      conducts: *count
      help_topics: {type: number, hidden: true, decay: 1}
  here:
    relations:
      stairs_down: {text: has a staircase down}
      stairs_up: {text: has a staircase up}
      altar: {text: has an altar}
      item: {text: has an item on the floor}
      useful:
      wanted:
      corpse: {text: has a corpse}
      container: {text: has a box or chest}
      affordable:
      by_closed_door:
      by_locked_door:
      by_trap:
      search_spot:
      examined: {hidden: true, decay: 0.99}
  level: # Most of these say that such a place can be reached.
    relations:
      stairs_reachable:
      frontier:
      door:
      locked_door:
      item:
      wanted:
      searchable:
      monster:
      container:
      altar:
      corpse:
      door_first:
      item_near:
      stairs_seen:
      liquid:
      stairs_nearness: {type: number}
      monster_nearness: {type: number}
      searched: {type: number}
      levels_noted: *count
  direction:
    most: 8
    relations:
      passable:
      monster:
      hostile:
      paralysing:
      friend:
      closed_door:
      locked_door:
      open_door:
      trap:
      liquid:
      target:
      target_wanted:
      visited:
      toward_stairs:
      toward_frontier:
      toward_door:
      toward_locked:
      toward_item:
      toward_wanted:
      toward_search:
      toward_monster:
      identified: {hidden: true}
      trap_named: {hidden: true}
      trap_leads_down: {hidden: true}
  item:
    most: 52
    listed_by: self.pack_known
    relations:
      held: {hidden: true, decay: 0.9995, text: is carried}
      worn: {hidden: true, stated: true, decay: 0.9995, text: is being worn}
      wielded: {hidden: true, stated: true, decay: 0.9995, text: is the weapon in hand}
      quivered: {hidden: true, stated: true, decay: 0.9995, text: is in the quiver}
      food: *derived
      corpse: *derived
      potion: *derived
      healing: *derived
      scroll: *derived
      wand: *derived
      tool: *derived
      key: *derived
      weapon: *derived
      missile: *derived
      armour: *derived
      wanted: *derived
      cursed: *derived
      empty: *derived
      unpaid: *derived
      wearable: *derived
      removable: *derived
      best: *derived
      spare: *derived
  spell:
    most: 12
    listed_by: self.spells_known
    relations:
      known: *lasting
      affordable:
      attack: *derived
      heal: *derived
      jump: *derived
  landmark:
    most: 4
    relations:
      distance: {type: number, hidden: true}
      adjacent: {hidden: true}
  manner: # The second argument that turns a step into a run, and a search into ten.
    most: 1
    relations:
      prolonged: *derived

danger: [self.threatened, self.hurt, self.critical, self.weak]

goals:
  stairs:
    text: reach the stairs down
    reached: [here.stairs_down]
    served_by: &getting_on
      [walk/stairs, walk/frontier, walk/door, walk/locked, walk/search, door/open, door/kick, unlock, downstairs,
       search/thorough, fight/hostile, pray, recover_hp/rest]
    subgoals: [find_stairs, open]
  dive:
    text: go deep into the dungeon
    reached: [self.deep]
    served_by: *getting_on
    subgoals: [find_stairs]
  eat:
    text: eat something
    reached: [self.ate]
    served_by: [eat/wanted, pickup/wanted, walk/wanted, walk/frontier, fight/hostile]
    subgoals: [fetch]
  wear:
    text: wear some armour
    reached: [self.dressed]
    served_by: [wear/wanted, pickup/wanted, walk/wanted, walk/frontier, fight/hostile]
    subgoals: [fetch]
  kill:
    text: kill a monster
    reached: [self.killed]
    served_by: [fight/hostile, zap, throw/missile, walk/frontier]
  fetch: {text: pick up what is wanted, reached: [self.has_wanted]}
  open: {text: open a door, reached: [self.opened]}
  find_stairs: {text: find the stairs down, reached: [level.stairs_seen]}
  descend: {text: go down the stairs, reached: [self.descended]}

execute:
  move:
    arguments: {way: direction}
    needs: [way.passable, not self.overloaded]
    variants:
      step:
      run: {arguments: {how: manner}, needs: [not self.threatened, not self.confused, not way.friend, not way.trap]}
  fight:
    arguments: {way: direction}
    needs: [not self.swallowed, not self.overloaded]
    effects: ["self.killed?"]
    variants:
      hostile: {needs: [way.hostile], scene: [way.hostile]}
      passive: {needs: [way.monster]}
  throw:
    arguments: {item: item, way: direction}
    needs: [item.held, not item.worn, not item.wielded, way.target, not self.blind, not self.overloaded]
    risky: true
    variants:
      missile: {needs: [item.missile], scene: [item.held, item.missile, way.target]}
      other:
  fire:
    arguments: {way: direction}
    needs: [self.quiver, self.kit_known, way.target, not self.overloaded]
  zap:
    arguments: {item: item, way: direction}
    needs: [item.held, item.wand, not item.empty, not self.overloaded]
    scene: [item.held, item.wand, way.target]
    risky: true
  cast:
    arguments: {spell: spell}
    needs: [spell.known, spell.affordable, not self.weak, not self.overloaded]
    risky: true
    variants:
      attack: {arguments: {way: direction}, needs: [spell.attack, way.target]}
      heal: {needs: [spell.heal, self.wounded]}
      jump: {needs: [spell.jump, here.by_trap]}
      other: {needs: [not spell.attack, not spell.jump]}
  open:
    needs: [not self.polymorphed]
    variants:
      door: {arguments: {way: direction}, needs: [way.closed_door, not way.locked_door, not self.confused]}
      container: {needs: [here.container, not self.levitating]}
  close: {arguments: {way: direction}, needs: [way.open_door, not self.confused, not self.polymorphed]}
  kick:
    arguments: {way: direction}
    needs: [not self.burdened]
    variants:
      door: {needs: [way.closed_door]}
      monster: {needs: [way.monster]}
  wield:
    arguments: {item: item}
    needs: [item.held, item.weapon, not item.wielded, not self.welded, not self.polymorphed]
    effects: [item.wielded, self.armed]
    variants:
      best: {needs: [item.best]}
      other:
  wear:
    arguments: {item: item}
    needs: [item.held, item.wearable, not self.welded, not self.polymorphed]
    effects: [item.worn, self.dressed]
    risky: true
    variants:
      wanted: {needs: [item.wanted], scene: [item.held, item.wanted]}
      other:
  takeoff:
    arguments: {item: item}
    needs: [item.worn, item.removable, not self.welded]
    effects: [not item.worn]
  drop:
    arguments: {item: item}
    needs: [item.held, not item.worn, not self.levitating]
    effects: [not item.held]
    risky: true
    variants:
      spare: {needs: [item.spare]}
      other: {needs: [not item.cursed]}
  pickup:
    needs: [here.item, not self.pack_full, not self.burdened, not self.levitating, not self.swallowed]
    variants:
      wanted: {needs: [here.wanted], scene: [here.wanted, self.pack_known], effects: [self.has_wanted]}
      ware: {needs: [here.affordable], effects: [self.in_debt, self.can_pay]}
      other: {needs: [not here.corpse]}
      corpse: {needs: [here.corpse], effects: [self.has_corpse]}
  eat:
    arguments: {item: item}
    needs: [item.held, item.food, not self.swallowed, not self.satiated, not self.overloaded]
    effects: [self.ate]
    risky: true
    variants:
      wanted: {needs: [item.wanted], scene: [item.held, item.wanted]}
      other:
  quaff:
    arguments: {item: item}
    needs: [item.held, item.potion]
    risky: true
    variants:
      healing: {needs: [item.healing]}
      other:
  read: {arguments: {item: item}, needs: [item.held, item.scroll, not self.blind, not self.overloaded], risky: true}
  apply:
    arguments: {item: item}
    needs: [item.held, not self.overloaded]
    variants:
      tool: {needs: [item.tool]}
      key: {needs: [item.key, here.by_locked_door]}
  engrave:
  search:
    variants:
      once:
      thorough:
        arguments: {how: manner}
        needs: [here.search_spot, not self.threatened]
        scene: [here.search_spot, self.pack_known]
      long: {arguments: {how: manner}, needs: [not self.threatened]}
  wait:
  upstairs: {needs: [here.stairs_up, not self.top_level, not self.burdened]}
  downstairs: {needs: [here.stairs_down, not self.levitating], scene: [here.stairs_down], effects: [self.descended]}
  swap_weapons: {needs: [self.alternate, self.kit_known, not self.welded]}
  twoweapon: {needs: [self.can_dual_wield, self.two_weapons, self.kit_known]}
  pay: {needs: [self.in_shop, self.in_debt, self.can_pay]}

queries:
  inventory: {cost: 0.05, settles: [self.pack_known, self.pack_full, self.pack_crowded, item.held, item.quivered]}
  look: {cost: 0.05, needs: [not self.blind], settles: [here.examined]} # feeling around takes a turn
  attributes: {cost: 0.05, settles: [self.skilled]}
  equipment: {cost: 0.05, settles: [self.kit_known, item.worn, item.wielded]}
  seetrap: {cost: 0.05, arguments: {way: direction}, needs: [way.trap], settles: [way.trap_named, way.trap_leads_down]}
  whatis: {cost: 0.03, priority: 2, arguments: {way: direction}, needs: [way.monster], settles: [way.identified]}
  known: {cost: 0.03, priority: 2, settles: [self.discoveries]}
  spells: {cost: 0.03, priority: 2, settles: [self.spells_known, spell.known]}
  overview: {cost: 0.03, priority: 3, settles: [level.levels_noted]}
  help: {cost: 0.02, priority: 3, settles: [self.help_topics]}
  conduct: {cost: 0.02, priority: 3, settles: [self.conducts]}
  history: {cost: 0.01, priority: 3, needs: [self.whole_game], settles: [self.history_read]}
  probe_pre: {cost: 0.10, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.ready]}
  probe_all_pre: {cost: 0.20, level: 1, arguments: {it: operator}, needs: [it.doubted], settles: [it.gaps]}
  relation_between: {cost: 0.08, arguments: {it: landmark}, settles: [it.distance, it.adjacent]}
  failure_reason: {cost: 0.15, level: 1, needs: [self.failed], settles: [self.failure_foreseen]}
  resolve_conflict: {cost: 0.12, level: 3, needs: [self.conflicted], settles: [self.resolved]}
  fusion_summary: {cost: 0.10, level: 3, priority: 2, settles: [self.coherence]}

macros:
  combat_sequence:
    cost: 3
    needs: [self.threatened]
    chain: ["wield/best?", fight/hostile+, "throw/missile?"]
  explore_room:
    cost: 4
    needs: [not self.threatened]
    variants:
      box: {needs: [here.container], chain: [loot]}
      door: {needs: [level.door_first], chain: ["walk/door?", door/open]}
      frontier: {needs: [level.frontier], chain: [walk/frontier]}
      hidden: {needs: [level.searchable], chain: ["walk/search?", search/thorough]}
  inventory_manage:
    cost: 3
    chain: [inventory, drop/spare+, "wield/best?"]
    variants:
      crowded: {needs: [self.pack_crowded]}
      heavy: {needs: [self.burdened]}
  loot_container:
    cost: 2
    needs: [level.container, not self.threatened]
    chain: ["walk/container?", open/container, loot, "look?"]
  recover_hp:
    cost: 2
    variants:
      pray: {needs: [self.in_trouble], chain: [pray]}
      quaff: {needs: [self.critical], chain: [quaff/healing]}
      eat: {needs: [self.hungry], chain: [eat/other]}
      rest: {needs: [self.wounded, not self.threatened], scene: [self.wounded, self.pack_known], chain: [search/long]}
  travel_stairs:
    cost: 1
    needs: [level.stairs_reachable]
    variants:
      on_foot: {needs: [not self.levitating], chain: ["walk/stairs?", "look?", downstairs]}
      floating: {needs: [self.levitating], chain: [walk/stairs]}
  untrap_path:
    cost: 3
    needs: [here.by_trap, not self.threatened]
    chain: ["seetrap?", search/once]
    variants:
      jump: {chain: [jump]}
      cast: {chain: [cast/jump]}
      on_foot:
  equip_fight:
    cost: 3
    variants:
      armour: {chain: [wear/other+, "wield/best?", "twoweapon?"]}
      weapon: {chain: [wield/best, "twoweapon?"]}
  sacrifice_ritual:
    cost: 2
    needs: [level.altar, not self.threatened]
    variants:
      carried: {needs: [self.has_corpse], chain: ["walk/altar?", offer, attributes]}
      lying: {needs: [level.corpse], chain: ["walk/corpse?", pickup/corpse, "walk/altar?", offer, attributes]}
  shop_trade:
    cost: 3
    needs: [self.in_shop]
    chain: [inventory, "look?"]
    variants:
      settle: {needs: [self.in_debt], chain: [pay]}
      buy: {needs: [here.affordable], chain: [pickup/ware, pay]}
  spell_combo:
    cost: 2
    chain: [spells]
    variants:
      attack: {chain: [cast/attack, "cast/heal?"]}
      heal: {chain: [cast/heal]}
  door_passage:
    cost: 3
    needs: [level.locked_door, not self.threatened]
    chain: ["walk/locked?"]
    variants:
      key: {chain: [unlock, door/open, door/enter]}
      boot: {chain: [door/kick+, door/enter]}

links:
  # A way is trusted only with the pack in mind: once that has faded, confidence drops and the queries open.
  walk:
    needs: [not self.overloaded, not self.swallowed]
    variants:
      stairs:
        needs: [level.stairs_reachable, not here.stairs_down]
        scene: [level.stairs_reachable]
        effects: [here.stairs_down]
      frontier:
        needs: [level.frontier]
        scene: [level.frontier, self.pack_known]
        effects: ["level.stairs_reachable?"]
      door:
        needs: [level.door, not here.by_closed_door]
        scene: [level.door, self.pack_known]
        effects: [here.by_closed_door]
      locked:
        needs: [level.locked_door, not here.by_locked_door]
        scene: [level.locked_door, self.pack_known]
        effects: [here.by_locked_door]
      search:
        needs: [level.searchable, not here.search_spot]
        scene: [level.searchable, self.pack_known]
        effects: [here.search_spot]
      wanted:
        needs: [level.wanted, not here.wanted]
        scene: [level.wanted, self.pack_known]
        effects: [here.wanted, here.item]
      container: {needs: [level.container, not here.container], effects: [here.container]}
      altar: {needs: [level.altar, not here.altar], effects: [here.altar]}
      corpse: {needs: [level.corpse, not here.corpse], effects: [here.corpse, here.item]}
  door:
    needs: [not self.polymorphed]
    variants:
      open: {needs: [here.by_closed_door], scene: [here.by_closed_door, self.pack_known], effects: [self.opened]}
      kick: {needs: [here.by_locked_door], scene: [here.by_locked_door, self.pack_known], effects: ["self.opened?"]}
      enter: {needs: [self.opened]}
  unlock:
    arguments: {item: item}
    needs: [item.held, item.key, here.by_locked_door]
    effects: [here.by_closed_door, not here.by_locked_door]
  pray: {needs: [self.in_trouble, self.prayer_safe]}
  jump: {needs: [self.can_jump, here.by_trap]}
  loot: {needs: [here.container, not self.levitating], effects: [not here.container]}
  offer: {needs: [here.altar, self.has_corpse, not self.levitating], effects: [not self.has_corpse]}
