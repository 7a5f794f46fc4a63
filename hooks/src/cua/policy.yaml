# Written by `courier install --cua`. Agents may look at any window, and may act on one only in the
# background, so that the user keeps the mouse, the keyboard and the focus. Unlisted tools are denied.
allow:
  tools: [check_permissions, debug_window_info, end_session, get_accessibility_tree, get_agent_cursor_state,
    get_cursor_position, get_desktop_state, get_screen_size, get_session, get_session_state, get_window_state,
    list_apps, list_sessions, list_windows, start_session, verify_state, zoom]
  rules:
    - {tool: click, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: double_click, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: drag, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: hotkey, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: press_key, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: right_click, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: scroll, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: set_value, constraints: {delivery_mode: {allowed: [background]}}}
    - {tool: type_text, constraints: {delivery_mode: {allowed: [background]}}}
deny:
  tools: [bring_to_front, clipboard_write, invoke_menu, kill_app, launch_app, replay_trajectory, set_config,
    set_window_frame]
